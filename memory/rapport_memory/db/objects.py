"""Which of a database's objects are Rapport's, going by the migrations that were applied to it."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from rapport_memory.db import schema
from rapport_memory.db.pool import RawConnection

LEDGER = "rapport_migrations"
QUEUE_PREFIX = "procrastinate_"

# Objects that stand alone. An index, a trigger or a column's sequence goes with its table.
_CHANGE = re.compile(
    r"""\b(?P<verb>CREATE|DROP|ALTER) \s+ (?:(?:OR\s+REPLACE|UNLOGGED|MATERIALIZED) \s+)?
    (?P<kind>TABLE|VIEW|SEQUENCE|FUNCTION|PROCEDURE|AGGREGATE|TYPE|DOMAIN|EXTENSION) \s+
    (?:IF \s+ (?:NOT\s+)? EXISTS \s+)? (?P<names>\w+ (?:\s*,\s*\w+)*)
    (?:\s+ RENAME \s+ TO \s+ (?P<new_name>\w+))?""",
    re.VERBOSE | re.IGNORECASE,
)
_COMMENT = re.compile("--.*")


@dataclass(frozen=True)
class OwnObjects:
    """The names of Rapport's tables, functions and types, and the extensions that they need."""

    names: frozenset[str]
    extensions: frozenset[str]

    @classmethod
    def after(cls, applied: Collection[str]) -> Self:
        """Read them from the steps that a ledger lists. Raise if a newer release wrote it."""
        schema.refuse_newer(applied)
        names, extensions = {LEDGER}, set[str]()
        for name, step in schema.migrations().items():
            if name not in applied or name.startswith("queue/"):
                continue
            for change in _CHANGE.finditer(_COMMENT.sub("", step)):
                known = extensions if change["kind"].upper() == "EXTENSION" else names
                named = set(re.findall(r"\w+", change["names"].lower()))
                if change["verb"].upper() == "CREATE":
                    known |= named
                elif change["new_name"]:
                    known -= named
                    known.add(change["new_name"].lower())
                elif change["verb"].upper() == "DROP" and "(" not in _rest(change):
                    known -= named  # with arguments, it may be only one of a function's forms
        return cls(frozenset(names), frozenset(extensions))

    def __contains__(self, name: str) -> bool:
        return name in self.names or name.startswith(QUEUE_PREFIX)


def _rest(change: re.Match[str]) -> str:
    return change.string[change.end() :].partition(";")[0]


async def ledger_schema(raw: RawConnection) -> str | None:
    """Name the schema that holds Rapport's tables, if the database has them."""
    cursor = await raw.execute(
        """SELECT nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE c.oid = to_regclass(%s)""",
        [LEDGER],
    )
    return row["nspname"] if (row := await cursor.fetchone()) else None


async def current_schema(raw: RawConnection) -> str | None:
    """Name the schema in which new tables are made. The `search_path` may name none that exists."""
    [row] = await (await raw.execute("SELECT current_schema() AS name")).fetchall()
    name: str | None = row["name"]
    return name


async def relations(raw: RawConnection, schema_name: str) -> dict[str, str]:
    """List a schema's tables, views and sequences, each with the table that it is part of.

    That is a partition's root, or the table that owns a sequence. Any other is its own.
    """
    cursor = await raw.execute(
        """SELECT c.relname AS name, whole.relname AS whole
        FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        LEFT JOIN pg_depend d ON c.relkind = 'S' AND d.objid = c.oid AND d.deptype IN ('a', 'i')
            AND d.classid = 'pg_class'::regclass AND d.refclassid = 'pg_class'::regclass
        JOIN pg_class whole ON whole.oid = coalesce(d.refobjid, pg_partition_root(c.oid), c.oid)
        WHERE nspname = %s AND c.relkind IN ('r', 'p', 'v', 'm', 'f', 'S')""",
        [schema_name],
    )
    return {row["name"]: row["whole"] async for row in cursor}
