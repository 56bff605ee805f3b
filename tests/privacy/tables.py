"""Every table of the database, read and decrypted."""

from contextlib import suppress
from dataclasses import dataclass

from cryptography.exceptions import InvalidTag

from rapport_memory.recall.text_features import hash_terms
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
    def __init__(self, conn, every_value, emptying):
        self._conn, self._every_value, self._emptying = conn, every_value, emptying

    @classmethod
    async def of(cls, conn):
        conn.raw.prepare_threshold = 0  # planning takes longer than reading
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
        return cls(conn, every_value, f"TRUNCATE {', '.join(tables)}")

    async def empty(self):
        await self._conn.execute(self._emptying)

    async def markers(self, known):
        """Map each marker that is stored, as a word or as a search term, to where it is."""
        terms = {hash_terms(self._conn.cipher, [marker]): marker for marker in known}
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
        """List the markers in the bot's replies and their tools' results, with the post's key."""
        rows = await self._conn.rows("SELECT key, body, tool_results FROM messages WHERE from_bot")
        return {
            (row["key"], marker)
            for row in rows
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
        bodies = await self._conn.column("SELECT body FROM messages WHERE learn_after IS NOT NULL")
        return markers_in(" ".join(map(self._conn.decrypt, bodies)))

    async def newest_files(self):
        query = "SELECT DISTINCT file_id FROM messages WHERE file_id > 0 ORDER BY 1 DESC LIMIT 3"
        return await self._conn.column(query)

    async def has(self, ref):
        query = "SELECT FROM messages WHERE channel = %s AND key = %s"
        return bool(await self._conn.execute(query, [ref.channel, ref.key]))

    async def move_back(self, period):
        for table in ("messages", "facts"):
            await self._conn.execute(f"UPDATE {table} SET stored_at = stored_at - %s", [period])
