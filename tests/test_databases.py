"""The database that tests share carries nothing from one to the next."""

import psycopg
import pytest

SNAPSHOT = """SELECT ARRAY(SELECT id FROM procrastinate_workers), nextval('fact_groups'),
    ARRAY(SELECT wrapped FROM keyring), (SELECT count(*) FROM rapport_migrations),
    (SELECT count(*) FROM information_schema.columns WHERE table_schema = 'public'),
    (SELECT reltuples FROM pg_class WHERE relname = 'facts'), current_setting('work_mem')"""


def run(url, statement):
    with psycopg.connect(url) as conn:
        cursor = conn.execute(statement.format(name=conn.info.dbname))
        return cursor.description and cursor.fetchone()


@pytest.mark.parametrize(
    ("change", "is_reused"),
    [
        ("INSERT INTO procrastinate_workers DEFAULT VALUES", True),
        ("UPDATE keyring SET wrapped = ''", False),
        ("DROP TABLE rapport_migrations", False),
        ("ALTER TABLE facts ADD extra text", False),
        ("ANALYZE facts", False),
        ("ALTER DATABASE {name} SET work_mem = '77MB'", False),
    ],
)
def test_a_change_is_undone(reused_database, change, is_reused):
    first = reused_database.reset()
    before = run(first, SNAPSHOT)
    run(first, change)
    second = reused_database.reset()
    assert (run(second, SNAPSHOT), second == first) == (before, is_reused)


def test_a_session_that_was_left_open_is_ended(reused_database):
    left_open = psycopg.connect(reused_database.reset())
    left_open.execute("LOCK facts")
    reused_database.reset()
    with pytest.raises(psycopg.OperationalError):
        left_open.execute("SELECT")
