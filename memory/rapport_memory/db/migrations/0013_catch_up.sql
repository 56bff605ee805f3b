-- How far each platform has been heard, so that a listener can fetch what it missed.
CREATE TABLE listeners (
    platform varchar(40) PRIMARY KEY,
    first_heard timestamptz NOT NULL, -- nothing older is ever fetched
    heard_until timestamptz NOT NULL,
    bookmark bytea -- the adapter's own, such as a gateway session to resume
);

-- Imports and the terminal have channels too, but not with ids of the platforms' form.
INSERT INTO listeners
SELECT split_part(r.space, ':', 1), max(m.stored_at), max(m.stored_at)
FROM messages m JOIN threads t ON t.id = m.thread_id JOIN rooms r ON r.id = t.room_id
WHERE t.channel ~ '^[A-Z0-9]+$' AND t.id IN (SELECT thread_id FROM leases) GROUP BY 1;

-- A released lease now keeps the time at which its thread was last worked on.
UPDATE leases l SET expires_at = coalesce(
    (SELECT max(stored_at) FROM messages WHERE thread_id = l.thread_id), now())
WHERE holder IS NULL;

CREATE INDEX ON threads (channel, key);

-- It was stored with no answer owed, so it gets one if an edit makes it call the bot.
ALTER TABLE messages ADD is_context boolean NOT NULL DEFAULT false;
