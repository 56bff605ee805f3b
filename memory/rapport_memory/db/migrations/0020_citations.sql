-- What an admin was asked about forgetting for everyone, and the channel where they typed it.
ALTER TABLE confirmations ADD words bytea, ADD room_id bigint;

-- For a reply: the stored messages that it cited, in order.
ALTER TABLE messages ADD cited_messages bigint[];

-- Where a recorded reply's citations go, for whoever sends it. Its stored text has none.
ALTER TABLE turns ADD citations bytea;

-- What an admin had erased for everyone. Older messages that hold it are not read in again.
CREATE TABLE excluded_words (
    -- The channel where it was typed, or for the space's open channels, the room of its notes.
    room_id bigint NOT NULL REFERENCES rooms ON DELETE CASCADE,
    hashes bigint[] NOT NULL, -- a keyed one for each word
    until timestamptz NOT NULL DEFAULT now()
);
