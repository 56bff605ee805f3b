"""Every table of the database, read and decrypted."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from cryptography.exceptions import InvalidTag

from rapport_memory.recall.text_features import hash_terms
from rapport_memory.refs import MessageRef
from tests.privacy.markers import gist_of, markers_in

_TABLES = "SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'"
_COLUMNS = """SELECT table_name::text, column_name::text, data_type = 'bytea' AS is_binary
    FROM information_schema.columns WHERE table_schema = 'public'
        AND (data_type IN ('bytea', 'text', 'jsonb', 'json', 'character varying')
            OR udt_name IN ('_text', '_bytea'))"""
_OWNED = """JOIN accounts a ON a.id = x.account_id JOIN rooms r ON r.id = x.room_id"""


@dataclass(frozen=True)
class StoredFact:
    place: tuple[str, str]  # whose, and the room
    gist: str
    markers: frozenset[str]
    topic: int
    is_city: bool
    is_pinned: bool
    is_team: bool
    borrowed: frozenset[str]


class Tables:
    def __init__(self, conn, every_value, tables):
        self._conn, self._every_value = conn, every_value
        self._emptying = "".join(f"DELETE FROM {table};" for table in tables)
        self._term_of = cache(lambda marker: hash_terms(conn.cipher, [marker]))
        self._vacuum = f"VACUUM {', '.join(tables)}"

    @classmethod
    async def of(cls, conn):
        columns, tables = await conn.rows(_COLUMNS), await conn.column(_TABLES)
        by_table = {}
        for table, name, is_binary in (column.values() for column in columns):
            value = f'"{name}"' if is_binary else f"convert_to(\"{name}\"::text, 'utf8')"
            by_table.setdefault(table, []).append(f"('{table}.{name}', {value}, {is_binary})")
        every_value = " UNION ALL ".join(
            f"""SELECT v.* FROM {table},
                LATERAL (VALUES {", ".join(values)}) v (at, bytes, encrypted)
            WHERE bytes IS NOT NULL AND (encrypted OR encode(bytes, 'escape') ~* 'zq')"""
            for table, values in by_table.items()
        )
        lasting = ("keyring", "migration", "schema", "yoyo")
        tables = [table for table in tables if not any(word in table for word in lasting)]
        return cls(conn, every_value, tables)

    async def empty(self):
        """Start afresh, with the same ids. `TRUNCATE` would have every statement planned again."""
        restart = "SELECT setval(oid, 1, false) FROM pg_class WHERE relkind = 'S'"
        without_triggers = "SET LOCAL session_replication_role = replica"
        for script in (f"{without_triggers}; {self._emptying} {restart}", self._vacuum):
            await self._conn.raw.execute(script, prepare=False)

    async def markers(self, known):
        """Map each marker that is stored, as a word or as a search term, to where it is."""
        terms = {self._term_of(marker): marker for marker in known}
        found = {}
        rows = await self._conn.rows(self._every_value)
        for place, value, is_encrypted in (row.values() for row in rows):
            if place.endswith(".terms"):
                hashes = (value[at : at + 4] for at in range(0, len(value), 4))
                found |= {terms[each]: place for each in hashes if each in terms}
                continue
            with suppress(InvalidTag, ValueError):  # a hash or the wrapped key
                value = self._conn.cipher.decrypt_bytes(value) if is_encrypted else value
            found |= dict.fromkeys(markers_in(value.decode(errors="replace")), place)
        return found

    async def said(self):
        """List the markers in people's messages and files, with whose they are and the room."""
        rows = await self._conn.rows(
            f"""SELECT a.key AS whose, r.key AS room, body FROM messages x {_OWNED}
            WHERE NOT from_bot AND (parent_id IS NULL OR x.key IS NULL)"""
        )
        return {
            ((row["whose"], row["room"]), marker)
            for row in rows
            for marker in markers_in(self._conn.decrypt(row["body"]))
        }

    async def replies(self):
        """List the markers in the bot's replies and their tools' results, with their posts."""
        query = "SELECT channel, key, body, tool_results FROM messages WHERE from_bot"
        return {
            (MessageRef(row["channel"], row["key"]), marker)
            for row in await self._conn.rows(query)
            for column in ("body", "tool_results")
            for marker in markers_in(self._conn.decrypt(row[column]))
        }

    async def facts(self):
        """List them as they were stored: of two cities in one message, the later holds."""
        query = f"SELECT a.key AS whose, r.key AS room, x.* FROM facts x {_OWNED} ORDER BY x.id"
        return [
            StoredFact(
                (row["whose"], row["room"]),
                gist := gist_of(text),
                frozenset(markers_in(self._conn.decrypt(row["quote"] or row["body"]))),
                row["topic"],
                row["slot"] == "city",
                row["pinned"],
                row["kind"] == "team",
                frozenset(markers_in(text) - {gist}),
            )
            for row in await self._conn.rows(query)
            for text in [self._conn.decrypt(row["body"])]
        ]

    async def waiting(self):
        """List the markers in the messages that are still to be learned."""
        query = "SELECT body FROM messages WHERE coalesce(learn_after, batch_after) IS NOT NULL"
        return markers_in(" ".join(map(self._conn.decrypt, await self._conn.column(query))))

    async def lost_facts(self):
        """Map the marker of each fact that waits to be learned again to its topic."""
        rows = await self._conn.rows("SELECT quote, topic FROM lost_facts")
        return {gist_of(self._conn.decrypt(row["quote"])): row["topic"] for row in rows}

    async def reminders(self):
        """Map each reminder's marker to its number."""
        rows = await self._conn.rows("SELECT id, body FROM reminders WHERE body IS NOT NULL")
        return {gist_of(self._conn.decrypt(row["body"])): row["id"] for row in rows}

    async def votes(self):
        """Map each reply to those who have voted on it."""
        rows = await self._conn.rows(
            """SELECT channel, key, ARRAY(SELECT a.key::text FROM votes
                JOIN accounts a ON a.id = account_id WHERE reply_id = m.id) AS voters
            FROM messages m WHERE from_bot"""
        )
        return {MessageRef(row["channel"], row["key"]): set(row["voters"]) for row in rows}

    async def newest_messages(self):
        """List the last that people have said in each of the threads that were used last."""
        return await self._conn.column(
            """SELECT max(id) FROM messages WHERE NOT from_bot
            GROUP BY thread_id ORDER BY 1 DESC LIMIT 4"""
        )

    async def has_question_waiting(self):
        return bool(await self._conn.execute("SELECT FROM turns WHERE message_id IS NOT NULL"))

    async def newest_files(self):
        query = "SELECT DISTINCT file_id FROM messages WHERE file_id > 0 ORDER BY 1 DESC LIMIT 3"
        return await self._conn.column(query)

    async def has(self, ref):
        query = "SELECT FROM messages WHERE channel = %s AND key = %s"
        return bool(await self._conn.execute(query, [ref.channel, ref.key]))

    async def move_back(self, period):
        for table in ("messages", "facts", "store_items"):
            await self._conn.execute(f"UPDATE {table} SET stored_at = stored_at - %s", [period])

    async def age_lookups(self):
        await self._conn.execute("UPDATE rooms SET checked_at = checked_at - interval '3 hours'")

    async def make_reminder_due(self, number):
        query = "UPDATE reminders SET due_at = now(), held_until = NULL WHERE id = %s"
        await self._conn.execute(query, [number])

    async def make_batches_due(self):
        """Let talk have waited long enough, in spaces that can pay for a short batch."""
        await self._conn.execute(
            """WITH waited AS (UPDATE messages SET batch_after = now() - interval '1 hour'
                WHERE batch_after IS NOT NULL)
            INSERT INTO batch_learning SELECT DISTINCT space, 1000 FROM rooms
            ON CONFLICT (space) DO UPDATE SET credit = 1000"""
        )
