-- A command has no message, yet must run in the order in which it was written.
ALTER TABLE turns ADD command_said_at timestamptz;

-- Someone may have written there whose messages are not stored, so the bot waits to be addressed.
ALTER TABLE threads ADD has_others boolean NOT NULL DEFAULT false;
