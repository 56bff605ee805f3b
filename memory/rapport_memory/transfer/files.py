"""Open a file, or the files that matter in a ZIP, as text."""

import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TextIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from rapport_memory.errors import RapportError
from rapport_memory.transfer.limits import MIB, ZIP_EXPANSION

Source = Path | bytes

_CHATGPT = re.compile(r"(.*/)?conversations(-\d+)?\.json")  # large exports come in numbered parts
_JSON_LINES = re.compile(r"(.*/)?[^./][^/]*\.jsonl")  # not the "._" twins that macOS adds


def texts(source: Source, max_bytes: int) -> Iterator[TextIO]:
    """Yield each text in turn. Bytes that do not decode become lone surrogates."""
    with _opened(source) as file:
        is_zip = file.read(2) == b"PK"
        if not is_zip:
            _check_size(file.seek(0, io.SEEK_END), max_bytes)
            yield _decoded(file)
            return
        with ZipFile(file) as archive:
            for member in _members(archive, max_bytes):
                with archive.open(member) as unpacked:
                    yield _decoded(unpacked)


@contextmanager
def explain_file_errors() -> Iterator[None]:
    """Turn errors in opening, unpacking or decoding into a `RapportError` that names the fix."""
    try:
        yield
    except (BadZipFile, zlib.error, EOFError, NotImplementedError):
        raise RapportError("The ZIP is damaged or incomplete. Download it again.") from None
    except UnicodeError:
        raise RapportError("The file is not text. Save it as UTF-8.") from None
    except OSError as error:
        cause = error.strerror or "it is not an ordinary file"
        raise RapportError(f"Cannot read the file: {cause}. Check the path.") from None


def _opened(source: Source) -> IO[bytes]:
    if isinstance(source, bytes):
        return io.BytesIO(source)
    if source.exists() and not source.is_file():
        raise RapportError("That is a folder or a pipe. Give the path of a file.")
    return source.open("rb")


def _decoded(file: IO[bytes]) -> TextIO:
    file.seek(0)
    encoding = json.detect_encoding(file.read(4))
    file.seek(0)
    return io.TextIOWrapper(file, encoding, errors="surrogateescape")


def _members(archive: ZipFile, max_bytes: int) -> list[ZipInfo]:
    """Choose what to read. `zipfile` never unpacks more than a member's stated size."""
    listed = sorted(archive.infolist(), key=lambda member: member.filename)
    members = [member for member in listed if _CHATGPT.fullmatch(member.filename)] or [
        member for member in listed if _JSON_LINES.fullmatch(member.filename)
    ]
    if not members:
        raise RapportError(
            "The ZIP holds neither conversations.json nor a .jsonl file. Import the file inside "
            "it that has the messages."
        )
    if any(m.flag_bits & 1 or m.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for m in members):
        raise RapportError("The ZIP has a password or unusual compression. Unpack it first.")
    size = sum(member.file_size for member in members)
    _check_size(size, max_bytes)
    if size > max(MIB, ZIP_EXPANSION * sum(member.compress_size for member in members)):
        raise RapportError(
            f"The ZIP expands to more than {ZIP_EXPANSION} times its size. Unpack it first."
        )
    return members


def _check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise RapportError(
            f"The file holds more than the {max_bytes // MIB:,} MiB that one import takes. "
            "Split it."
        )
