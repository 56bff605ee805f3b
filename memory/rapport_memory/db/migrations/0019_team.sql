-- It was stored while team memory was on, in a channel that gives to it. Only then can it reach
-- colleagues in other rooms. That leaves out all that is stored so far, and all that workers of the
-- last release store until they are restarted. No table is rewritten.
ALTER TABLE messages ADD for_team boolean NOT NULL DEFAULT false;
ALTER TABLE message_search ADD for_team boolean NOT NULL DEFAULT false;
ALTER TABLE facts ADD for_team boolean NOT NULL DEFAULT false; -- as its source message was
-- Whoever was greeted before team memory was on is told of it once.
ALTER TABLE accounts ADD told_of_team boolean NOT NULL DEFAULT false;

CREATE OR REPLACE FUNCTION mirror_message() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.thread_only OR NEW.revision <> OLD.revision THEN
        DELETE FROM message_search WHERE id = NEW.id;
    END IF;
    IF NOT NEW.thread_only THEN
        INSERT INTO message_search (id, thread_id, room_id, account_id, said_at, position,
            revision, from_bot, was_open, thread_only, for_team)
        VALUES (NEW.id, NEW.thread_id, NEW.room_id, NEW.account_id, NEW.said_at, NEW.position,
            NEW.revision, NEW.from_bot, NEW.was_open, NEW.thread_only, NEW.for_team)
        ON CONFLICT (id) DO UPDATE
        SET (thread_id, room_id, account_id, said_at, position, from_bot, was_open, for_team) = (
            NEW.thread_id, NEW.room_id, NEW.account_id, NEW.said_at, NEW.position, NEW.from_bot,
            NEW.was_open, NEW.for_team);
    END IF;
    RETURN NULL;
END $$;

DROP TRIGGER mirror_message ON messages;
CREATE TRIGGER mirror_message
AFTER INSERT OR UPDATE OF thread_id, room_id, account_id, said_at, position, revision, from_bot,
    was_open, thread_only, for_team
ON messages FOR EACH ROW WHEN (NEW.position IS NOT NULL) EXECUTE FUNCTION mirror_message();

-- What colleagues can hear, so that a search of a small space reads no other's rows.
CREATE INDEX message_search_team_idx ON message_search (room_id) WHERE for_team AND was_open IS TRUE;
