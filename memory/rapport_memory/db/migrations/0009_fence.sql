-- Waits for any erasure, keeps the next one out until the transaction ends, and says whether these
-- are as they were read. Being volatile, it sees what that erasure did, even inside a statement
-- that began before. The number is `FENCE_LOCK`.
CREATE FUNCTION is_intact(
    thread bigint, erasure_count integer, said bigint[], revisions integer[], stated bigint[]
) RETURNS boolean VOLATILE LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(125762823782401);
    RETURN erasure_count IS NOT DISTINCT FROM (SELECT erasures FROM threads WHERE id = thread)
        AND cardinality(stated) = (SELECT count(*) FROM facts WHERE id = ANY(stated))
        AND cardinality(said) = (
            SELECT count(*) FROM messages
            WHERE id = ANY(said) AND revision = revisions[array_position(said, id)]);
END $$;
