-- Reminders and routines. A row stays a few days after its last firing, to be snoozed.
CREATE TABLE reminders (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    account_id bigint NOT NULL REFERENCES accounts,
    -- Its owner's message, which holds its words. NULL, with no body: that message was erased or
    -- edited, and the owner has yet to be told.
    message_id bigint REFERENCES messages ON DELETE CASCADE,
    question_id bigint, -- whose turn set it, until the confirmation is posted. It waits for that.
    thread_id bigint REFERENCES threads ON DELETE SET NULL, -- NULL: its owner's DM
    platform varchar(40) NOT NULL,
    room_kind varchar(40), -- of that thread's room, when it was set
    is_routine boolean NOT NULL DEFAULT false,
    is_undelivered boolean NOT NULL DEFAULT false, -- not even the DM took its last post
    due_at timestamptz, -- NULL: it will not fire again
    fired_at timestamptz, -- the last time
    held_until timestamptz, -- a worker is firing it, or has failed to
    body bytea -- its words and its schedule, with the zone
);
CREATE INDEX ON reminders (account_id);
CREATE INDEX ON reminders (message_id);
CREATE INDEX ON reminders (thread_id);
CREATE INDEX ON reminders (due_at);

ALTER TABLE turns ADD reminder_id bigint REFERENCES reminders ON DELETE SET NULL;

-- However a reminder goes, what is queued for it is called off.
CREATE FUNCTION call_off_turns() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE turns SET extras = NULL WHERE reminder_id = OLD.id;
    RETURN OLD;
END $$;

CREATE TRIGGER call_off_turns BEFORE DELETE ON reminders
FOR EACH ROW EXECUTE FUNCTION call_off_turns();
