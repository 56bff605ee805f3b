-- What an admin was asked about forgetting for everyone, and the channel where they typed it.
ALTER TABLE confirmations ADD words bytea, ADD room_id bigint;

-- For a reply: the stored messages that it cited, in order.
ALTER TABLE messages ADD cited_messages bigint[];

-- Where a recorded reply's citations go, for whoever sends it. Its stored text has none.
ALTER TABLE turns ADD citations bytea;
