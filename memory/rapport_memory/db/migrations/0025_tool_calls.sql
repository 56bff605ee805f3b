-- Calls to MCP tools that may change something, from when the model asks until a reply has the result.
CREATE TABLE tool_calls (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    account_id bigint NOT NULL REFERENCES accounts ON DELETE CASCADE,
    thread_id bigint NOT NULL REFERENCES threads ON DELETE CASCADE,
    question_id bigint NOT NULL REFERENCES messages ON DELETE CASCADE, -- of the turn that asked
    runs_for bigint REFERENCES messages ON DELETE CASCADE, -- likewise; NULL until it is approved
    tool text NOT NULL,
    digest bytea NOT NULL, -- a keyed hash, by which the same call is known again
    arguments bytea, -- NULL once something that the model had read is erased
    is_started boolean NOT NULL DEFAULT false, -- set before it is sent
    result bytea, -- NULL: not known
    recalled_messages bigint[] NOT NULL,
    recalled_facts bigint[] NOT NULL,
    expires_at timestamptz NOT NULL,
    UNIQUE (question_id, digest)
);
CREATE INDEX ON tool_calls (runs_for);
CREATE INDEX ON tool_calls (thread_id);
