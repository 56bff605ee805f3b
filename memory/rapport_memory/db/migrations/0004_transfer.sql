-- The id under which a message or a fact has been exported or imported. The row outlives the
-- thing itself, so that no file brings back what was erased.
CREATE TABLE passports (
    account_id bigint NOT NULL REFERENCES accounts,
    uid uuid NOT NULL DEFAULT gen_random_uuid(),
    message_id bigint REFERENCES messages ON DELETE SET NULL,
    fact_id bigint REFERENCES facts ON DELETE SET NULL,
    PRIMARY KEY (account_id, uid)
);
CREATE INDEX ON passports (message_id) WHERE message_id IS NOT NULL;
CREATE INDEX ON passports (fact_id) WHERE fact_id IS NOT NULL;

-- The key under which other code has put a message or a fact into the store.
CREATE TABLE store_keys (
    account_id bigint NOT NULL REFERENCES accounts,
    message_id bigint UNIQUE REFERENCES messages ON DELETE CASCADE,
    fact_id bigint UNIQUE REFERENCES facts ON DELETE CASCADE,
    digest bytea NOT NULL, -- a keyed hash of the key
    key bytea NOT NULL,
    CHECK ((message_id IS NULL) <> (fact_id IS NULL))
);
CREATE INDEX ON store_keys (account_id, digest);
