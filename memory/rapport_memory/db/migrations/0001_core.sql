-- Every bytea column is sealed. Text columns hold only the platforms' ids and fixed words.

CREATE EXTENSION IF NOT EXISTS vector;

CREATE TABLE keyring (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    wrapped bytea NOT NULL
);

CREATE TABLE accounts (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    platform text NOT NULL,
    tenant text NOT NULL,
    key text NOT NULL,
    name bytea,
    time_zone text,
    paused boolean NOT NULL DEFAULT false,
    greeted boolean NOT NULL DEFAULT false,
    UNIQUE (platform, tenant, key)
);

CREATE TABLE links (
    first_id bigint PRIMARY KEY REFERENCES accounts ON DELETE CASCADE,
    second_id bigint NOT NULL UNIQUE REFERENCES accounts ON DELETE CASCADE,
    CHECK (first_id < second_id)
);

CREATE TABLE rooms (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    space text NOT NULL,
    key text NOT NULL,
    name bytea,
    kind text CHECK (kind IN ('direct', 'open', 'closed', 'external')), -- NULL: not known now
    checked_at timestamptz,
    UNIQUE (space, key)
);

CREATE TABLE threads (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, -- LangGraph's thread_id
    room_id bigint NOT NULL REFERENCES rooms ON DELETE CASCADE,
    channel text NOT NULL,
    key text NOT NULL,
    closed boolean NOT NULL DEFAULT false, -- by /memory new
    last_position integer NOT NULL DEFAULT 0,
    erasures integer NOT NULL DEFAULT 0 -- a turn that began at a lower count may not write
);
CREATE UNIQUE INDEX ON threads (room_id, channel, key) WHERE NOT closed;

CREATE TABLE messages (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    thread_id bigint NOT NULL REFERENCES threads ON DELETE CASCADE,
    room_id bigint NOT NULL REFERENCES rooms ON DELETE CASCADE,
    account_id bigint NOT NULL REFERENCES accounts, -- the author, or whom the bot answered
    parent_id bigint REFERENCES messages ON DELETE SET NULL, -- what the bot answered
    said_at timestamptz NOT NULL,
    stored_at timestamptz NOT NULL DEFAULT now(),
    learn_after timestamptz, -- NULL: nothing is left to learn from it
    position integer, -- dense in its thread; NULL until a turn reaches it
    revision integer NOT NULL DEFAULT 0, -- raised by each edit and redaction
    learn_attempts smallint NOT NULL DEFAULT 0,
    from_bot boolean NOT NULL,
    was_open boolean, -- its room's kind then; NULL until that is known
    thread_only boolean NOT NULL, -- context for its thread: never recalled, never learned
    channel text,
    key text,
    recalled_messages bigint[], -- for a reply: what its prompt held beside the thread itself
    recalled_facts bigint[],
    body bytea NOT NULL,
    UNIQUE (channel, key)
);
CREATE INDEX ON messages (thread_id, position);
CREATE INDEX ON messages (room_id);
CREATE INDEX ON messages (account_id);
CREATE INDEX ON messages (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX ON messages (said_at) WHERE learn_after IS NOT NULL;
CREATE INDEX messages_unsettled ON messages (room_id) WHERE was_open IS NULL;

-- A message that must never be read in again, by a retry, an edit, a catch-up or an import.
CREATE TABLE tombstones (
    channel text NOT NULL,
    key text NOT NULL,
    PRIMARY KEY (channel, key)
);

-- One row is one statement. Repeats share a claim, and versions of one thing share a topic.
CREATE SEQUENCE fact_groups;
CREATE TABLE facts (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    account_id bigint NOT NULL REFERENCES accounts,
    room_id bigint NOT NULL REFERENCES rooms ON DELETE CASCADE,
    message_id bigint REFERENCES messages ON DELETE SET NULL, -- a pinned fact outlives its source
    topic bigint NOT NULL,
    claim bigint NOT NULL,
    said_at timestamptz NOT NULL,
    stored_at timestamptz NOT NULL DEFAULT now(),
    confidence real NOT NULL,
    was_open boolean,
    pinned boolean NOT NULL DEFAULT false,
    kind text NOT NULL CHECK (kind IN ('fact', 'preference', 'note')),
    slot text CHECK (slot IN ('name', 'city', 'occupation', 'language', 'style')),
    body bytea NOT NULL,
    quote bytea NOT NULL
);
CREATE INDEX ON facts (account_id);
CREATE INDEX ON facts (room_id);
CREATE INDEX ON facts (message_id);
CREATE INDEX ON facts (topic);

CREATE TABLE shares (
    account_id bigint NOT NULL REFERENCES accounts ON DELETE CASCADE, -- for whom it may be used
    space text NOT NULL,
    fact_id bigint REFERENCES facts ON DELETE CASCADE, -- NULL: their DM's facts, now and later
    UNIQUE NULLS NOT DISTINCT (account_id, space, fact_id)
);
CREATE INDEX ON shares (fact_id);

-- A message that is owed an answer. The row goes when the answer has arrived.
CREATE TABLE turns (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    thread_id bigint NOT NULL REFERENCES threads ON DELETE CASCADE,
    account_id bigint NOT NULL REFERENCES accounts,
    message_id bigint REFERENCES messages ON DELETE SET NULL, -- erasing it cancels the turn
    channel text NOT NULL,
    key text NOT NULL,
    extras bytea, -- quotes, attachments or a command; erasing clears it
    queued_at timestamptz NOT NULL DEFAULT now(),
    attempts integer NOT NULL DEFAULT 0,
    intended integer NOT NULL DEFAULT 0, -- posts begun: one more than recorded may exist
    posts text[] NOT NULL DEFAULT '{}'
);
CREATE INDEX ON turns (thread_id, id);
CREATE INDEX ON turns (message_id);

-- Who is answering a thread. Apart from `threads`, because it is rewritten every few seconds.
CREATE TABLE leases (
    thread_id bigint PRIMARY KEY REFERENCES threads ON DELETE CASCADE,
    holder uuid,
    expires_at timestamptz NOT NULL,
    last_post text
);

CREATE TABLE token_use (
    day date NOT NULL,
    account_id bigint REFERENCES accounts,
    purpose text NOT NULL,
    calls bigint NOT NULL,
    tokens bigint NOT NULL,
    UNIQUE NULLS NOT DISTINCT (day, account_id, purpose)
);

-- The last time slot for which each periodic job was queued.
CREATE TABLE clock_slots (
    chore text PRIMARY KEY,
    slot timestamptz NOT NULL
);
