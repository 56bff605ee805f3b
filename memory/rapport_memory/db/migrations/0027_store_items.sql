-- What other programs put in the LangGraph store, outside the namespaces of facts and episodes.
CREATE TABLE store_items (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    account_id bigint NOT NULL REFERENCES accounts,
    digest bytea NOT NULL UNIQUE, -- a keyed hash of the namespace and the key
    prefixes bytea[] NOT NULL, -- likewise of each prefix of the namespace, the whole one last
    namespace bytea NOT NULL,
    body bytea NOT NULL, -- the key, the value and the paths to index
    fields integer[] NOT NULL, -- keyed hashes of each field's path and value, for filters
    terms integer[] NOT NULL, -- keyed hashes of the indexed words
    embedder integer, -- that made its vectors. 0: none yet. NULL: nothing is indexed.
    revision bigint NOT NULL DEFAULT 0,
    created_at timestamptz NOT NULL,
    updated_at timestamptz NOT NULL,
    stored_at timestamptz NOT NULL DEFAULT now(), -- later than `updated_at` if it was imported
    ttl interval,
    expires_at timestamptz
);
CREATE INDEX ON store_items (account_id, updated_at);
CREATE INDEX ON store_items USING gin (prefixes) WITH (fastupdate = off);
CREATE INDEX ON store_items (embedder);
CREATE INDEX ON store_items (expires_at) WHERE expires_at IS NOT NULL;

CREATE TABLE store_chunks (
    item_id bigint NOT NULL REFERENCES store_items ON DELETE CASCADE,
    vector halfvec NOT NULL
);
CREATE INDEX ON store_chunks (item_id);
-- `ANALYZE` would keep copies of some vectors in the catalogue, where no erasure reaches them.
ALTER TABLE store_chunks ALTER vector SET STATISTICS 0;

ALTER TABLE passports ADD store_item_id bigint REFERENCES store_items ON DELETE SET NULL;
CREATE INDEX ON passports (store_item_id) WHERE store_item_id IS NOT NULL;

ALTER TABLE confirmations ADD item_ids bigint[] NOT NULL DEFAULT '{}';
ALTER TABLE erasures ADD items integer NOT NULL DEFAULT 0;
