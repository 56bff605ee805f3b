"""Pick Rapport's part of an archive, from the contents that `pg_restore --list --verbose` prints.

An archive may hold other applications' objects too: the first release backed up whole databases.
"""

import re
from dataclasses import dataclass

from rapport_memory.db.objects import LEDGER, OwnObjects

_ENTRY = re.compile(r"^(\d+); \d+ \d+ (.*)(?:\n;\tdepends on:(.*))?", re.MULTILINE)
_NAMED = "TABLE|VIEW|MATERIALIZED VIEW|SEQUENCE|FUNCTION|PROCEDURE|AGGREGATE|TYPE|DOMAIN"
# These belong to whatever they depend on. Any other kind must be Rapport's by its name.
_PART = re.compile(
    "(TABLE DATA|MATERIALIZED VIEW DATA|SEQUENCE|DEFAULT|INDEX|STATISTICS|TRIGGER|POLICY"
    "|ROW SECURITY|(FK |CHECK )?CONSTRAINT) "
)


@dataclass(frozen=True)
class ArchiveEntry:
    id: int
    title: str  # its kind, schema, name and owner
    needs: frozenset[int]


def read_contents(listing: str) -> list[ArchiveEntry]:
    return [
        ArchiveEntry(int(number), title, frozenset(map(int, needs.split())))
        for number, title, needs in _ENTRY.findall(listing)
    ]


def ledger_schemas(contents: list[ArchiveEntry]) -> list[str]:
    """Name the schemas that hold an installation of Rapport."""
    found = (re.match(f"TABLE DATA (.+) {LEDGER} ", entry.title) for entry in contents)
    return [match[1] for match in found if match]


def own_entries(contents: list[ArchiveEntry], schema: str, own: OwnObjects) -> list[int]:
    """List the ids of Rapport's entries, in the archive's order."""
    named = re.compile(rf"(?:{_NAMED}) {re.escape(schema)} (\w+)[ (]")
    chosen = {each.id for each in contents if (m := named.match(each.title)) and m[1] in own}
    objects = {each.id for each in contents if not each.title.startswith(("SCHEMA ", "EXTENSION "))}
    count = 0
    while count < len(chosen):
        count = len(chosen)
        for entry in contents:
            needs = entry.needs & objects
            if entry.title.startswith("TABLE ATTACH ") and needs & chosen:
                chosen |= {entry.id, *needs}  # a partition of one of Rapport's tables
            elif _PART.match(entry.title) and needs and needs <= chosen:
                chosen.add(entry.id)
    extensions = tuple(f"EXTENSION - {name} " for name in own.extensions)
    return [each.id for each in contents if each.id in chosen or each.title.startswith(extensions)]
