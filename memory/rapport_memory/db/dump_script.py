"""Fit the SQL that `pg_restore` writes to a database that keeps things in other schemas."""

import re
from collections.abc import Iterable, Iterator

from psycopg import sql

# pg_restore always sets this, and servers before version 17 refuse it.
_TOO_NEW = b"SET transaction_timeout = 0;\n"
_EMPTY_PATH = b"SELECT pg_catalog.set_config('search_path', '', false);\n"
_EXTENSION = re.compile(rb"(CREATE EXTENSION IF NOT EXISTS \S+) WITH SCHEMA (.+);\n")
_ROWS_BEGIN, _ROWS_END = re.compile(rb"COPY .* FROM stdin;\n"), b"\\.\n"
# Each extension is made first, in case it is missing, and then joins the path wherever it is.
_ADD_TO_PATH = b"""SELECT set_config('search_path', concat_ws(', ', current_setting('search_path'),
    extnamespace::regnamespace), false) FROM pg_extension WHERE extname = '%s';\n"""


def relocate(
    script: Iterable[bytes], source: str, target: str, *, create_target: bool
) -> Iterator[bytes]:
    """Rewrite a script's lines so that what was in schema `source` is made in `target`.

    Names lose their schemas, and the `search_path` finds them. Rows pass untouched.
    """
    quoted = sql.Identifier(target).as_bytes()
    schemas = [source.encode(), sql.Identifier(source).as_bytes()]
    lines = iter(script)
    for line in lines:
        if line == _EMPTY_PATH:
            if create_target:
                yield b"CREATE SCHEMA %s;\n" % quoted
            yield b"SET search_path = %s;\n" % quoted
        elif extension := _EXTENSION.fullmatch(line):
            schemas.append(extension[2])
            yield extension[1] + b";\n"
            yield _ADD_TO_PATH % extension[1].split()[-1].strip(b'"')
        elif line != _TOO_NEW:
            yield re.sub(rb'(?<![\w."])(?:%s)\.' % b"|".join(map(re.escape, schemas)), b"", line)
            if _ROWS_BEGIN.fullmatch(line):
                for row in lines:
                    yield row
                    if row == _ROWS_END:
                        break
