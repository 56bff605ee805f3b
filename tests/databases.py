"""Databases for tests: new ones, and one that is emptied between tests, which is far quicker."""

import time
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from uuid import uuid4

import psycopg
from psycopg.conninfo import make_conninfo
from psycopg.rows import dict_row

from rapport_memory.db.database import Database
from rapport_memory.db.pool import Pool
from rapport_memory.db.startup import CONNECTION_OPTIONS, stored_cipher

# What emptying does not undo: definitions, statistics, settings, the key, the migrations' ledger,
# and the room that many deleted rows take. A row's xmin changes whenever the row does.
_LASTING_STATE = """SELECT
    ARRAY(SELECT (xmin, relpages, reltuples)::text FROM pg_class WHERE oid >= 16384 ORDER BY oid),
    ARRAY(
        SELECT xmin::text FROM pg_attribute WHERE attrelid >= 16384
        UNION SELECT xmin::text FROM pg_constraint WHERE oid >= 16384
        UNION SELECT xmin::text FROM pg_trigger WHERE oid >= 16384
        UNION SELECT xmin::text FROM pg_proc WHERE oid >= 16384
        UNION SELECT xmin::text FROM pg_namespace
        UNION SELECT xmin::text FROM pg_database WHERE datname = current_database()
        UNION SELECT s.xmin::text FROM pg_db_role_setting s
            JOIN pg_database d ON d.oid = setdatabase AND datname = current_database()
        ORDER BY 1
    ),
    ARRAY(SELECT wrapped FROM keyring),
    ARRAY(SELECT name FROM rapport_migrations ORDER BY 1),
    (SELECT sum(pg_relation_size(oid)) > 2^20 FROM pg_class WHERE oid >= 16384 AND relkind = 'r')"""
_EMPTYING = """SELECT CASE relkind
        WHEN 'r' THEN format('DELETE FROM %s;', oid::regclass)
        ELSE format('SELECT setval(%s, 1, false);', oid) END
    FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'S')
        AND relname NOT IN ('keyring', 'rapport_migrations')"""
_DISCONNECTING = """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid()"""


@contextmanager
def new_database(postgres_url, template="template1"):
    """Yield the name and the URL of a copy of `template`, and drop it afterwards."""
    name = f"test_{uuid4().hex}"
    with psycopg.connect(postgres_url, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        try:
            yield name, make_conninfo(postgres_url, dbname=name)
        finally:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")


@asynccontextmanager
async def open_migrated(url, secret):
    """Open a database that is up to date, without the checks that cost two more connections."""

    async def prepare(raw):
        pass

    options = CONNECTION_OPTIONS | {"autocommit": True, "row_factory": dict_row}
    limits = {"min_size": 1, "max_size": 10, "timeout": 10, "reconnect_timeout": 5}
    async with Pool(url, prepare, kwargs=options, open=False, **limits) as pool:
        await pool.wait()
        async with pool.connection() as raw:
            cipher = await stored_cipher(raw, secret)
        yield Database(pool, cipher)


class ReusedDatabase:
    """A copy of a migrated template. It is made anew only if a test changed more than its rows."""

    def __init__(self, postgres_url, template):
        self._source = postgres_url, template
        self._stack = ExitStack()
        self._conn = None

    def reset(self):
        """Return the URL of a database that is like the template, with nobody else's session."""
        with suppress(psycopg.Error):  # a test may have cut this connection, or dropped a table
            if self._conn and self._empty():
                return self._url
        self.close()
        _, self._url = self._stack.enter_context(new_database(*self._source))
        self._conn = psycopg.connect(self._url, autocommit=True)
        self._stack.callback(self._conn.close)
        self._conn.execute("SET session_replication_role = replica")  # deletes in any order
        self._emptying = "".join(row[0] for row in self._conn.execute(_EMPTYING))
        self._state = self._conn.execute(_LASTING_STATE).fetchone()
        return self._url

    def close(self):
        self._stack.close()

    def _empty(self):
        while self._conn.execute(_DISCONNECTING).rowcount:
            time.sleep(0.001)
        self._conn.execute(self._emptying)
        return self._conn.execute(_LASTING_STATE).fetchone() == self._state
