-- What search reads. Terms are keyed hashes, four bytes each; vectors are not encrypted.
-- Triggers add an empty row for each message and fact, so these tables are also the to-do list.

-- Half precision halves the storage. It came with pgvector 0.7.
DO $$ BEGIN
    EXECUTE 'CREATE DOMAIN embedding AS ' || coalesce(to_regtype('halfvec')::text, 'vector');
END $$;

CREATE TABLE message_search (
    id bigint PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
    -- Copies of what the audience rule and the ranking ask of a message: a search needs no join.
    thread_id bigint NOT NULL,
    room_id bigint NOT NULL,
    account_id bigint NOT NULL,
    said_at timestamptz NOT NULL,
    position integer NOT NULL,
    revision integer NOT NULL,
    from_bot boolean NOT NULL,
    was_open boolean,
    thread_only boolean NOT NULL,

    traits smallint NOT NULL DEFAULT 0,
    preference real NOT NULL DEFAULT 0, -- how much it reads like one, from 0 to 1
    retry_at timestamptz, -- after the embedder refused it
    embedder text NOT NULL DEFAULT '', -- model and width; '' until embedded
    terms bytea, -- NULL until indexed
    -- What the ranking reads, packed once instead of at each search.
    packed bytea GENERATED ALWAYS AS (
        int8send(id) || int8send(account_id) || timestamptz_send(said_at)
        || int4send(length(terms)) || float4send(preference)
        || int8send(thread_id) || int4send(position) || int2send(traits)) STORED,
    vectors embedding[] -- one for each piece of the text
) WITH (toast_tuple_target = 8160); -- every search reads every value, so keep them in the row
CREATE INDEX ON message_search (room_id, account_id);
CREATE INDEX ON message_search (account_id);
CREATE INDEX ON message_search (embedder);

CREATE TABLE fact_search (
    id bigint PRIMARY KEY REFERENCES facts ON DELETE CASCADE,
    revision integer NOT NULL DEFAULT 0,
    traits smallint NOT NULL DEFAULT 0,
    preference real NOT NULL DEFAULT 0,
    retry_at timestamptz,
    embedder text NOT NULL DEFAULT '',
    terms bytea,
    vectors embedding[]
) WITH (toast_tuple_target = 8160);
CREATE INDEX ON fact_search (embedder);

-- Hashes and vectors do not compress.
ALTER TABLE message_search ALTER terms SET STORAGE EXTERNAL, ALTER vectors SET STORAGE EXTERNAL;
ALTER TABLE fact_search ALTER terms SET STORAGE EXTERNAL, ALTER vectors SET STORAGE EXTERNAL;

CREATE FUNCTION mirror_message() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.thread_only OR NEW.revision <> OLD.revision THEN
        DELETE FROM message_search WHERE id = NEW.id;
    END IF;
    IF NOT NEW.thread_only THEN
        INSERT INTO message_search (id, thread_id, room_id, account_id, said_at, position,
            revision, from_bot, was_open, thread_only)
        VALUES (NEW.id, NEW.thread_id, NEW.room_id, NEW.account_id, NEW.said_at, NEW.position,
            NEW.revision, NEW.from_bot, NEW.was_open, NEW.thread_only)
        ON CONFLICT (id) DO UPDATE
        SET (thread_id, room_id, account_id, said_at, position, from_bot, was_open) = (
            NEW.thread_id, NEW.room_id, NEW.account_id, NEW.said_at, NEW.position, NEW.from_bot,
            NEW.was_open);
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER mirror_message
AFTER INSERT OR UPDATE OF
    thread_id, room_id, account_id, said_at, position, revision, from_bot, was_open, thread_only
ON messages FOR EACH ROW WHEN (NEW.position IS NOT NULL) EXECUTE FUNCTION mirror_message();

CREATE FUNCTION mirror_fact() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO fact_search AS s (id) VALUES (NEW.id) ON CONFLICT (id) DO UPDATE
    SET (revision, embedder, terms, vectors) = (s.revision + 1, '', NULL, NULL);
    RETURN NULL;
END $$;

CREATE TRIGGER mirror_fact AFTER INSERT OR UPDATE OF body ON facts
FOR EACH ROW EXECUTE FUNCTION mirror_fact();
