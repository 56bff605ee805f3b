-- Vectors become pgvector's `halfvec`, in a row for each chunk of a text, so that HNSW can index
-- them. No table is rewritten here. Workers embed everything again in the background, and until
-- then a text is found by its terms. They also build the large indexes: see `index_builds.py`.

-- `vectors` is emptied, and is used no more. It stays with `bits_apart` for one release, so that
-- workers of the last one go on answering until they are restarted.
ALTER TABLE message_search
    DROP vectors, ADD vectors varbit[], DROP embedder, ADD embedder integer NOT NULL DEFAULT 0;
ALTER TABLE facts
    DROP vectors, ADD vectors varbit[], DROP embedder, ADD embedder integer NOT NULL DEFAULT 0;
CREATE INDEX ON message_search (embedder);
CREATE INDEX ON facts (embedder);

-- A search reads every vector that it touches, so they stay in the row. An index is built on one
-- core, which leaves the others to answer.
CREATE TABLE message_chunks (
    id bigint NOT NULL REFERENCES message_search ON DELETE CASCADE,
    place integer NOT NULL, -- in its text, from 0
    embedder integer NOT NULL,
    vector halfvec NOT NULL,
    PRIMARY KEY (id, place)
) WITH (toast_tuple_target = 8160, parallel_workers = 0);

CREATE TABLE fact_chunks (
    id bigint NOT NULL REFERENCES facts ON DELETE CASCADE,
    place integer NOT NULL,
    embedder integer NOT NULL,
    vector halfvec NOT NULL,
    PRIMARY KEY (id, place)
) WITH (toast_tuple_target = 8160, parallel_workers = 0);

-- `ANALYZE` would keep copies of some vectors in the catalogue, where no erasure reaches them.
ALTER TABLE message_chunks ALTER vector SET STATISTICS 0;
ALTER TABLE fact_chunks ALTER vector SET STATISTICS 0;

-- Starting parallel workers takes longer than a search's scan of a few thousand rows.
ALTER TABLE message_search SET (parallel_workers = 0);

-- For a message's neighbours, the start of its session, and a period.
CREATE INDEX ON message_search (thread_id, position);
CREATE INDEX ON message_search (thread_id, said_at);
CREATE INDEX ON message_search (said_at);

-- A text's keyed terms in hexadecimal, as the inverted index holds them. The cost is about what it
-- takes, and keeps the planner from calling it for each row instead of using the index.
CREATE FUNCTION lexemes(terms bytea) RETURNS tsvector IMMUTABLE STRICT COST 2000
RETURN array_to_tsvector(ARRAY(
    SELECT encode(substr(terms, start, 4), 'hex') FROM generate_series(1, length(terms), 4) start));
