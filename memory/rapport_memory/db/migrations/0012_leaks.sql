-- The platform's id for the file whose text this is, and CHANNEL/KEY of the message that has it.
ALTER TABLE messages ADD file_key text, ADD file_message text;
CREATE INDEX ON messages (file_key) WHERE file_key IS NOT NULL;
CREATE INDEX ON messages (file_message) WHERE file_message IS NOT NULL;

-- A closed channel in which some readers cannot read what was said earlier.
ALTER TABLE rooms DROP CONSTRAINT rooms_kind_check, ADD CONSTRAINT rooms_kind_check
    CHECK (kind IN ('direct', 'open', 'closed', 'no_history', 'external'));
-- Rises with each report that its readers changed, so that a lookup begun earlier is not stored.
ALTER TABLE rooms ADD changes integer NOT NULL DEFAULT 0;

-- Who has lately become, or ceased to be, a guest. Workers that cache members look them up again.
CREATE TABLE membership_changes (
    space varchar(400) NOT NULL,
    member varchar(400) NOT NULL,
    changed_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (space, member)
);

-- The messages that a reply must not carry out of their thread. SQL cannot read those stored so
-- far, so any of them may hold a secret. Only the answer to a paused person was `thread_only`.
ALTER TABLE messages
    ADD while_paused boolean NOT NULL DEFAULT false,
    ADD may_hold_secret boolean NOT NULL DEFAULT true;
ALTER TABLE messages ALTER may_hold_secret SET DEFAULT false;
WITH asked AS (SELECT parent_id FROM messages WHERE from_bot AND thread_only)
UPDATE messages SET while_paused = true
WHERE thread_only AND NOT from_bot AND coalesce(parent_id, id) IN (TABLE asked);
CREATE INDEX ON messages (thread_id, id) WHERE while_paused OR may_hold_secret OR revision > 0;
