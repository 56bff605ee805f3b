-- Talk is what people say to each other in a channel. It can be recalled, and teaches only team facts.
ALTER TABLE messages
    ADD is_talk boolean NOT NULL DEFAULT false,
    ADD is_followed boolean NOT NULL DEFAULT false, -- it is kept only because its channel is followed
    ADD batch_after timestamptz; -- talk's `learn_after`
CREATE INDEX ON messages (room_id, said_at) WHERE batch_after IS NOT NULL;
CREATE INDEX ON messages (said_at) WHERE is_followed;
CREATE INDEX messages_unplaced_talk ON messages (thread_id) WHERE is_talk AND position IS NULL;

-- Whoever queues talk for learning, it is read in a batch and never by the call for personal facts.
CREATE FUNCTION queue_for_batch() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.batch_after = NEW.learn_after;
    NEW.learn_after = NULL;
    RETURN NEW;
END $$;

CREATE TRIGGER queue_for_batch BEFORE INSERT OR UPDATE OF learn_after ON messages
FOR EACH ROW WHEN (NEW.is_talk AND NEW.learn_after IS NOT NULL) EXECUTE FUNCTION queue_for_batch();

-- A channel's top-level talk has a closed thread for each day (UTC), apart from the bot's running one.
ALTER TABLE threads ADD day date;
CREATE UNIQUE INDEX ON threads (room_id, channel, day) WHERE day IS NOT NULL;

CREATE TABLE batch_learning (
    space varchar(400) PRIMARY KEY,
    credit integer NOT NULL DEFAULT 0, -- messages read, less ten for each model call
    busy_until timestamptz NOT NULL DEFAULT now() -- one batch at a time
);

-- What someone said in one of these periods is not read in from a platform's history or an export.
CREATE TABLE excluded_periods (
    account_id bigint NOT NULL REFERENCES accounts ON DELETE CASCADE,
    period tstzrange NOT NULL,
    is_pause boolean NOT NULL DEFAULT false, -- else they, an admin or the operator erased it
    space varchar(400), -- only in its channels
    thread_id bigint REFERENCES threads ON DELETE CASCADE -- only there
);
CREATE INDEX ON excluded_periods (account_id);
CREATE INDEX ON excluded_periods (thread_id) WHERE thread_id IS NOT NULL;

INSERT INTO excluded_periods
SELECT account_id, tstzrange(NULL, max(erased_at)) FROM erasures
WHERE reason IN ('forget all', 'operator') AND account_id IS NOT NULL GROUP BY account_id;
-- When the running pauses began was not recorded.
INSERT INTO excluded_periods SELECT id, tstzrange(NULL, NULL), true FROM accounts WHERE paused;

CREATE TABLE follows (
    room_id bigint PRIMARY KEY REFERENCES rooms ON DELETE CASCADE,
    notice varchar(400) NOT NULL, -- the key of the latest notice
    since timestamptz, -- when the first notice was posted. Until then nothing is kept.
    days integer NOT NULL, -- of history, which the latest notice announces
    backfill_since timestamptz, -- NULL: no back-fill has begun
    backfill_until timestamptz,
    backfill_position text, -- ids and times, from which the next page is read
    backfill_reached timestamptz,
    backfill_count integer NOT NULL DEFAULT 0,
    backfill_error varchar(400), -- the platform's code
    backfill_holder uuid,
    backfill_after timestamptz -- when a worker may take it up. NULL: it is done, or has failed.
);

-- Edits that came during a back-fill, whose page may still have the old words.
CREATE TABLE recent_edits (
    channel varchar(400) NOT NULL,
    key varchar(400) NOT NULL,
    edited_at timestamptz NOT NULL DEFAULT now()
);
