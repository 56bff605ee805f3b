"""A search's cost follows its own audience's memory, not everyone's."""

from rapport_memory.db import candidates
from rapport_memory.db.search_scope import SearchScope


async def test_a_search_reads_no_row_of_someone_else(world, searcher):
    for person, count in (("ana", 2), ("ben", 30)):
        for number in range(count):
            await world.fact(await world.say(person, f"I own {number} goats."))
    await searcher.index.catch_up()
    audience = await world.audience("ana")
    count_reads = """SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables
        WHERE relname IN ('message_search', 'facts')"""
    async with world.db.transaction() as conn:
        await conn.execute("SET LOCAL enable_seqscan = off")  # a tiny table is cheapest read whole
        before = await conn.value(count_reads)
        said = await candidates.messages_in(conn, SearchScope.of_messages(audience), None)
        stated = await candidates.facts_in(conn, SearchScope.of_facts(audience), None)
        await candidates.facts_in(conn, SearchScope.of_owner(audience.speaker), None)
        assert (len(said.id), len(stated.id)) == (2, 2)
        assert 0 < await conn.value(count_reads) - before < 20
