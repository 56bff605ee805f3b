import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from rapport_memory.errors import RapportError
from rapport_service.embedded.home import database_folder, generated_key


def test_racing_commands_get_one_private_key(tmp_path):
    home = tmp_path / "new" / "home"
    with ThreadPoolExecutor(8) as commands:
        keys = set(commands.map(generated_key, [home] * 8))

    assert keys == {generated_key(home)}
    assert keys != {generated_key(tmp_path / "other")}
    assert stat.S_IMODE((home / "secret.key").stat().st_mode) == 0o600


def test_data_without_its_key_gets_no_new_one(tmp_path):
    database_folder(tmp_path).mkdir(parents=True)

    with pytest.raises(RapportError, match=r"put secret\.key back"):
        generated_key(tmp_path)
    assert not (tmp_path / "secret.key").exists()


def test_emptied_key_is_not_used(tmp_path):
    (tmp_path / "secret.key").write_text("\n")

    with pytest.raises(RapportError, match="missing"):
        generated_key(tmp_path)


def test_key_saved_again_by_an_editor_is_the_same_key(tmp_path):
    key = generated_key(tmp_path)
    (tmp_path / "secret.key").write_bytes(f"{key} \r\n".encode("utf-8-sig"))

    assert generated_key(tmp_path) == key
