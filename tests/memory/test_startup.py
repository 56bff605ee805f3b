import asyncio
import socket

import pytest
from psycopg.conninfo import make_conninfo

from rapport_memory.db import schema
from rapport_memory.db.startup import connect, open_database, rotate_secret
from rapport_memory.encryption import Cipher, WrongKey
from rapport_memory.errors import RapportError
from tests.conftest import SECRET_KEY


async def opened(url, key=SECRET_KEY):
    async with open_database(url, key) as db:
        return db.cipher


async def test_processes_that_start_together_migrate_once_and_share_one_key(empty_database_url):
    first, second = await asyncio.gather(opened(empty_database_url), opened(empty_database_url))
    assert second.decrypt(first.encrypt("text")) == "text"


async def test_an_upgrade_applies_only_new_steps_and_none_under_the_wrong_key(
    database_url, monkeypatch
):
    steps = schema.migrations() | {"rapport/9999_new.sql": "CREATE TABLE newer ()"}
    monkeypatch.setattr(schema, "migrations", lambda: steps)
    with pytest.raises(WrongKey):
        await opened(database_url, "another-key-of-some-length")
    async with await connect(database_url) as raw:
        assert list(await schema.pending(raw)) == ["rapport/9999_new.sql"]
        await opened(database_url)
        assert await schema.pending(raw) == {}

    monkeypatch.undo()
    with pytest.raises(RapportError, match="newer Rapport"):
        await opened(database_url)


async def test_another_programs_database_is_left_as_it_was(empty_database_url):
    async with await connect(empty_database_url) as raw:
        await raw.execute("CREATE TABLE messages ()")
        with pytest.raises(RapportError, match="Another program"):
            await opened(empty_database_url)
        tables = await raw.execute("SELECT FROM pg_tables WHERE schemaname = 'public'")
        assert tables.rowcount == 1


async def test_a_rotated_key_opens_the_same_data_and_the_old_one_does_not(db, database_url):
    encrypted = db.cipher.encrypt("text")
    await rotate_secret(db, "the-next-key-of-some-length")
    assert (await opened(database_url, "the-next-key-of-some-length")).decrypt(encrypted) == "text"
    with pytest.raises(WrongKey):
        await opened(database_url)


async def test_a_failure_to_connect_names_its_cause_and_no_password(postgres_url):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        causes = {
            f"postgres://u:hunter2@127.0.0.1:{unused.getsockname()[1]}/d": "nothing answers",
            "mysql://u:hunter2@127.0.0.1/d": "malformed",
            make_conninfo(postgres_url, dbname="missing"): "does not exist",
        }
        for url, cause in causes.items():
            with pytest.raises(RapportError, match=cause) as raised:
                await connect(url)
            assert "hunter2" not in str(raised.value)


def test_a_long_text_is_stored_smaller_and_any_bytes_come_back():
    cipher, text = Cipher.generate(), "ÿ 花生 and so on. " * 100
    assert len(cipher.encrypt(text)) < len(text) / 2
    for plain in (text.encode(), b"", b"\xff", b"\xffab", bytes(range(256))):
        assert cipher.decrypt_bytes(cipher.encrypt_bytes(plain)) == plain


def test_equal_texts_encrypt_differently_and_terms_hash_by_key():
    cipher = Cipher.generate()
    assert cipher.encrypt("text") != cipher.encrypt("text")
    assert (
        cipher.keyed_hash("term")
        == cipher.keyed_hash("term")
        != Cipher.generate().keyed_hash("term")
    )
