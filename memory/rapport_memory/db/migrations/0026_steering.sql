-- True: the asker stopped the answer. False: someone else pressed the platform's own stop button.
ALTER TABLE turns ADD stopped boolean;

-- The part of an answer that people have been shown. It becomes the reply if the turn is stopped.
CREATE TABLE drafts (
    turn_id bigint PRIMARY KEY REFERENCES turns ON DELETE CASCADE,
    recalled_messages bigint[] NOT NULL,
    recalled_facts bigint[] NOT NULL,
    body bytea NOT NULL
);

CREATE TABLE votes (
    reply_id bigint NOT NULL REFERENCES messages ON DELETE CASCADE,
    account_id bigint NOT NULL REFERENCES accounts,
    is_up boolean NOT NULL,
    voted_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (reply_id, account_id)
);

-- What admins told the bot. A space's are kept with the room that holds its notes.
CREATE TABLE instructions (
    room_id bigint PRIMARY KEY REFERENCES rooms ON DELETE CASCADE,
    body bytea NOT NULL
);

-- `token_use` keeps its key, which the first release's workers name in ON CONFLICT, and goes on
-- deciding quotas. A room's id has no foreign key: its tokens were spent even if it is deleted.
CREATE TABLE room_token_use (
    day date NOT NULL,
    space varchar(400),
    room_id bigint,
    account_id bigint REFERENCES accounts,
    purpose varchar(40) NOT NULL,
    input_tokens bigint NOT NULL, -- those that the provider did not read from its cache
    cached_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    UNIQUE NULLS NOT DISTINCT (day, space, room_id, account_id, purpose)
);
-- The part of `tokens` that is also in `room_token_use`.
ALTER TABLE token_use ADD split_tokens bigint NOT NULL DEFAULT 0;
