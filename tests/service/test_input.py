from contextlib import contextmanager
from unittest.mock import patch

import pytest

from rapport_memory.errors import RapportError
from rapport_service.commands.input import LONGEST_LINE, input_lines

TEXT = "Café at\u2028nine\n/memory show\n"


@contextmanager
def as_input(path, mode="rb"):
    with path.open(mode) as file, patch("sys.stdin", file):
        yield


@pytest.fixture
def piped(tmp_path):
    async def read(content):
        (tmp_path / "input").write_bytes(content)
        with as_input(tmp_path / "input"):
            return [line async for line in input_lines()]

    return read


async def test_input_as_people_save_it_reads_like_clean_input(piped):
    lines = TEXT.strip().split("\n")
    joined = "".join(f"\ufeff{line}\n" for line in lines)
    for saved in (TEXT.replace("\n", "\r\n \r\n"), TEXT.replace("\n", "\r"), TEXT.strip(), joined):
        assert await piped(saved.encode()) == lines
    assert await piped(b"padded\0\0\0") == ["padded\ufffd\ufffd\ufffd"]


async def test_input_that_would_be_misread_is_refused_with_its_line(piped):
    for content, cause in {
        "Hello\n\nCafé\n".encode("cp1252"): "Line 3 is not UTF-8",
        TEXT.encode("utf-16"): "Line 1 is not UTF-8",
        "Hello\n".encode("utf-16-le"): "Line 1 is not UTF-8",
        b"Hello\n" + b"x" * (LONGEST_LINE + 1): "Line 2 is too long",
    }.items():
        with pytest.raises(RapportError, match=cause):
            await piped(content)


async def test_input_that_cannot_be_read_is_an_error_not_a_hang(tmp_path):
    with as_input(tmp_path / "as-nohup-leaves-it", "wb"), pytest.raises(RapportError):
        await anext(input_lines())
