-- Vectors take four bits a dimension, and a fact holds its own. All is embedded again in the
-- background.

-- pgvector counts faster than PostgreSQL, from 0.7 on.
DO $$ BEGIN
    EXECUTE 'CREATE FUNCTION bits_apart(a varbit, b varbit) RETURNS float8 IMMUTABLE RETURN '
        || CASE WHEN to_regproc('hamming_distance') IS NULL THEN 'bit_count(a # b)'
            ELSE 'hamming_distance(a, b)' END;
END $$;

ALTER TABLE message_search
    DROP embedder, ADD embedder integer NOT NULL DEFAULT 0, -- a hash of model and width; 0: none yet
    DROP vectors, ADD vectors varbit[];
CREATE INDEX ON message_search (embedder);

ALTER TABLE facts
    ADD retry_at timestamptz, ADD embedder integer NOT NULL DEFAULT 0, ADD terms bytea,
    ADD vectors varbit[],
    ALTER quote DROP NOT NULL; -- NULL: the same words as its body
UPDATE facts f SET terms = s.terms FROM fact_search s WHERE s.id = f.id;
CREATE INDEX ON facts (embedder);

DROP TABLE fact_search;
DROP FUNCTION mirror_fact CASCADE;
DROP DOMAIN embedding;

-- Every search reads every value, so keep them in the row.
ALTER TABLE message_search ALTER vectors SET STORAGE EXTERNAL;
ALTER TABLE facts SET (toast_tuple_target = 8160),
    ALTER terms SET STORAGE EXTERNAL, ALTER vectors SET STORAGE EXTERNAL;

-- The checkpointer's primary keys start with the thread, so these only slow its writes.
DROP INDEX checkpoints_thread_id_idx, checkpoint_blobs_thread_id_idx,
    checkpoint_writes_thread_id_idx;
