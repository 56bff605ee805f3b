-- A file is stored as passages, which are rows of `messages` that share a `file_id`. Those of the
-- first release have none, and stay single messages of their thread.
CREATE SEQUENCE file_ids;
ALTER TABLE messages ADD file_id bigint;
CREATE INDEX ON messages (file_id, id) WHERE file_id IS NOT NULL;
CREATE INDEX ON messages (thread_id, file_id) WHERE file_id IS NOT NULL;

-- A passage's picture. Apart from `messages`, so that only a prompt or an export reads it.
CREATE TABLE images (
    message_id bigint PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
    media_type varchar(40) NOT NULL,
    width integer NOT NULL,
    height integer NOT NULL,
    refused_by varchar(400), -- the model that would not take it
    data bytea NOT NULL
);
ALTER TABLE images ALTER data SET STORAGE EXTERNAL;

-- The platform still has a file that was erased here, in whole or in part. Its tombstone keeps a
-- reply to its message, or the reading of its thread, from fetching it again. It is set on the
-- message that the file is stored with, so that erasing a forward leaves the original readable.
-- A message that is erased with its file has a tombstone of its own.
CREATE FUNCTION tombstone_file() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO tombstones
    SELECT split_part(OLD.file_message, '/', 1),
        substr(OLD.file_message, strpos(OLD.file_message, '/') + 1) || '/' || OLD.file_key
    WHERE OLD.parent_id IS NULL AND OLD.file_message || OLD.file_key IS NOT NULL
    UNION ALL
    SELECT channel, key || '/' || OLD.file_key FROM messages
    WHERE id = OLD.parent_id AND key || OLD.file_key IS NOT NULL
    ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;

CREATE TRIGGER tombstone_file AFTER DELETE OR UPDATE OF body ON messages
FOR EACH ROW WHEN (OLD.file_id IS NOT NULL) EXECUTE FUNCTION tombstone_file();
