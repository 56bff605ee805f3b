-- The key of the message up to which the thread has been fetched from its platform, and whether
-- some earlier ones could not be.
ALTER TABLE threads ADD read_through text, ADD has_gap boolean NOT NULL DEFAULT false;

-- Threads that were joined earlier go on from their latest message, to keep their order.
UPDATE threads t SET read_through = (
    SELECT key FROM messages m
    WHERE thread_id = t.id AND position IS NOT NULL AND NOT from_bot AND key IS NOT NULL
    ORDER BY position DESC LIMIT 1)
WHERE t.key <> '';
