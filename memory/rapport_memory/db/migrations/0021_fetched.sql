-- The messages that were fetched for one turn, and that its reply may repeat. Their words are not
-- stored, so erasing finds the reply's sentences through this.
CREATE TABLE fetched_sources (
    reply_id bigint NOT NULL REFERENCES messages ON DELETE CASCADE,
    room_id bigint NOT NULL, -- where the message was written
    channel text NOT NULL,
    key text NOT NULL,
    author text NOT NULL, -- platform:tenant:key, as the author may have no account
    sentences bytea NOT NULL, -- a keyed hash of each that shares a word with the message
    PRIMARY KEY (reply_id, channel, key)
);
CREATE INDEX ON fetched_sources (channel, key);
CREATE INDEX ON fetched_sources (author);
