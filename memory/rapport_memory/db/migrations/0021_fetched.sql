-- The messages that were fetched for one turn, and that its reply may repeat. Their words are not
-- stored, so erasing finds the reply's sentences through this.
CREATE TABLE fetched_sources (
    reply_id bigint NOT NULL REFERENCES messages ON DELETE CASCADE,
    room_id bigint NOT NULL, -- where the message was written
    channel text NOT NULL,
    key text NOT NULL,
    author text NOT NULL, -- platform:tenant:key, as the author may have no account
    sentences bytea NOT NULL, -- keyed hashes of those that rest on it, and of their words from it
    citation bytea, -- the name and the link by which the reply cited it
    PRIMARY KEY (reply_id, channel, key)
);
CREATE INDEX ON fetched_sources (channel, key);
CREATE INDEX ON fetched_sources (author);
