-- Erasing reads the rest of a message's thread anyway. So it needs to look a reply up by what it
-- recalled only if some of that was said elsewhere.
ALTER TABLE messages ADD recalls_elsewhere boolean NOT NULL DEFAULT true;
DROP INDEX messages_recalled_messages_idx;
CREATE INDEX ON messages USING gin (recalled_messages)
    WHERE recalled_messages IS NOT NULL AND recalls_elsewhere;

DROP INDEX erased_replies_recalled_messages_idx, erased_replies_recalled_facts_idx;
CREATE INDEX ON erased_replies USING gin (recalled_messages, recalled_facts);

-- Ids grow with time, so retention finds the oldest rows by the primary key.
DROP INDEX messages_stored_at_idx, facts_stored_at_idx;

-- The ledger in `rapport_migrations` covers the checkpointer too.
DROP TABLE checkpoint_migrations;

-- A table whose rows are bounded needs no second one for long values.
ALTER TABLE rapport_migrations ALTER name TYPE varchar(200);
ALTER TABLE token_use ALTER purpose TYPE varchar(40);
ALTER TABLE clock_slots ALTER chore TYPE varchar(40);
ALTER TABLE erasures ALTER reason TYPE varchar(40);
ALTER TABLE leases ALTER last_post TYPE varchar(400);
ALTER TABLE blocks ALTER space TYPE varchar(400);
ALTER TABLE shares ALTER space TYPE varchar(400);
ALTER TABLE departures ALTER space TYPE varchar(400);
