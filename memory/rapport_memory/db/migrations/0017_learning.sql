ALTER TABLE facts
    DROP CONSTRAINT facts_kind_check,
    ADD CONSTRAINT facts_kind_check CHECK (kind IN ('fact', 'preference', 'note', 'team')),
    DROP CONSTRAINT facts_slot_check,
    ADD CONSTRAINT facts_slot_check
        CHECK (slot IN ('name', 'city', 'occupation', 'time_zone', 'language', 'style')),
    ADD english bytea, -- a translation, for search; NULL if the fact is in English
    ADD ends_on bytea, -- the last day on which it holds
    ADD share_lapsed boolean NOT NULL DEFAULT false, -- it was shared before it was learned again
    ADD depends_on bigint[]; -- the messages that a model read to word it; NULL if none did
CREATE INDEX ON facts USING gin (depends_on) WHERE depends_on IS NOT NULL;
CREATE INDEX facts_time_zone_idx ON facts (account_id) WHERE slot = 'time_zone';

-- A fact that was erased with a message that it depended on, and is to be learned again.
CREATE TABLE lost_facts (
    id bigint PRIMARY KEY, -- the fact's
    message_id bigint NOT NULL REFERENCES messages ON DELETE CASCADE,
    topic bigint NOT NULL,
    keeps_topic boolean NOT NULL, -- false if it hid earlier versions, which a comparison then finds
    pinned boolean NOT NULL,
    was_shared boolean NOT NULL,
    quote bytea NOT NULL -- always a part of the message as it stands
);
CREATE INDEX ON lost_facts (message_id);
