from unittest.mock import patch

from rapport_memory.db import schema
from rapport_memory.db.startup import open_database
from tests.conftest import SECRET_KEY
from tests.memory.recall.conftest import Searcher
from tests.world import World

_ANA_AND_HER_DM = """WITH ana AS (
        INSERT INTO accounts (platform, tenant, key) VALUES ('local', '', 'ana') RETURNING id)
    INSERT INTO rooms (space, key, kind) VALUES ('local:', '@ana', 'direct')
    RETURNING id AS room, (TABLE ana) AS ana"""
_WITH_WHOLE_VECTORS = """WITH thread AS (
        INSERT INTO threads (room_id, channel, key, last_position) VALUES (%(room)s, 'C', '', 1)
        RETURNING id),
    said AS (
        INSERT INTO messages (
            thread_id, room_id, account_id, said_at, position, from_bot, thread_only, body)
        SELECT id, %(room)s, %(ana)s, now(), 1, false, false, %(said)s FROM thread RETURNING id)
    INSERT INTO facts (
        account_id, room_id, message_id, topic, claim, said_at, confidence, kind, body, quote)
    SELECT %(ana)s, %(room)s, id, 1, 2, now(), 1, 'fact', %(fact)s, %(said)s FROM said"""


async def test_what_was_stored_with_whole_vectors_is_found_by_meaning(empty_database_url, embedder):
    steps = schema.migrations()
    earlier = {name: step for name, step in steps.items() if name < "rapport/0007"}
    with patch.object(schema, "migrations", lambda: earlier):
        async with open_database(empty_database_url, SECRET_KEY) as db:
            texts = {"said": "I adopted a puppy.", "fact": "Has a puppy"}
            async with db.connection() as conn:
                await conn.execute(
                    _WITH_WHOLE_VECTORS,
                    dict(await conn.row(_ANA_AND_HER_DM))
                    | {name: db.cipher.encrypt(text) for name, text in texts.items()},
                )
                for table in ("message_search", "fact_search"):
                    await conn.execute(
                        f"""UPDATE {table} SET embedder = 'old/2', terms = 'hash',
                        vectors = '{{"[1,0]"}}'"""
                    )

    async with open_database(empty_database_url, SECRET_KEY) as db:
        found = await Searcher(World(db), embedder).retrieve("ana", "Do I own a dog?")
    assert [(each.fact.text, each.fact.quote) for each in found.facts] == [
        ("Has a puppy", "I adopted a puppy.")
    ]
    assert [each.messages[0].text for each in found.episodes] == ["I adopted a puppy."]
