-- What people need to see, share and erase their memory. Nothing here holds anyone's words.

CREATE INDEX ON messages USING gin (recalled_messages) WHERE recalled_messages IS NOT NULL;
CREATE INDEX ON messages USING gin (recalled_facts) WHERE recalled_facts IS NOT NULL;
CREATE INDEX ON messages (stored_at);
CREATE INDEX ON facts (stored_at);

-- What an erased reply had in its prompt. Later replies may have had it from this one, and a
-- later erasure must still find them.
CREATE TABLE erased_replies (
    id bigint PRIMARY KEY,
    thread_id bigint NOT NULL,
    room_id bigint NOT NULL REFERENCES rooms ON DELETE CASCADE,
    recalled_messages bigint[],
    recalled_facts bigint[],
    erased_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON erased_replies (thread_id);
CREATE INDEX ON erased_replies (room_id);
CREATE INDEX ON erased_replies USING gin (recalled_messages);
CREATE INDEX ON erased_replies USING gin (recalled_facts);

-- Where a fact was said, once retention has taken the message and left the fact.
CREATE TABLE expired_sources (
    fact_id bigint PRIMARY KEY REFERENCES facts ON DELETE CASCADE,
    message_id bigint NOT NULL,
    thread_id bigint NOT NULL,
    channel text,
    key text
);
CREATE INDEX ON expired_sources (key);

CREATE TABLE erasures (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    account_id bigint REFERENCES accounts, -- whose words; NULL: several people's
    by_id bigint REFERENCES accounts, -- NULL: the operator, the platform or the clock
    reason text NOT NULL,
    erased_at timestamptz NOT NULL DEFAULT now(),
    messages integer NOT NULL,
    redacted integer NOT NULL,
    facts integer NOT NULL,
    replies integer NOT NULL
);
CREATE INDEX ON erasures (account_id);

-- A space that removed the bot, or a deactivated account, during its grace period.
CREATE TABLE departures (
    space text UNIQUE,
    account_id bigint UNIQUE REFERENCES accounts ON DELETE CASCADE,
    left_at timestamptz NOT NULL DEFAULT now(),
    CHECK ((space IS NULL) <> (account_id IS NULL))
);

-- A row outlives its topic, so that a number never comes to mean another fact.
CREATE TABLE fact_numbers (
    account_id bigint NOT NULL REFERENCES accounts ON DELETE CASCADE,
    topic bigint NOT NULL,
    number integer NOT NULL,
    PRIMARY KEY (account_id, topic),
    UNIQUE (account_id, number)
);

-- What someone was last asked to confirm.
CREATE TABLE confirmations (
    account_id bigint PRIMARY KEY REFERENCES accounts ON DELETE CASCADE,
    id bigint GENERATED ALWAYS AS IDENTITY,
    expires_at timestamptz NOT NULL,
    deed text NOT NULL,
    topics bigint[] NOT NULL,
    message_ids bigint[] NOT NULL,
    newest_fact bigint,
    thread_id bigint,
    linked_id bigint,
    space text
);

CREATE TABLE link_codes (
    account_id bigint PRIMARY KEY REFERENCES accounts ON DELETE CASCADE,
    digest bytea NOT NULL UNIQUE, -- a keyed hash
    expires_at timestamptz NOT NULL
);

CREATE TABLE link_tries (
    account_id bigint PRIMARY KEY REFERENCES accounts ON DELETE CASCADE,
    tries integer NOT NULL,
    expires_at timestamptz NOT NULL
);
