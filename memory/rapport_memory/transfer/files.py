"""List the files of a folder or a ZIP, and open each as text."""

import io
import json
import shutil
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile
from typing import IO, TextIO
from unicodedata import normalize
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from rapport_memory.errors import RapportError
from rapport_memory.transfer import limits
from rapport_memory.transfer.limits import MIB, ZIP_EXPANSION

Source = Path | bytes

NOT_TEXT = "The file is not text. Save it as UTF-8."
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800  # flags of a ZIP's entry


@dataclass(frozen=True, slots=True)
class Member:
    """One file. Its path is within the folder or ZIP, and empty if it was given by itself."""

    path: PurePosixPath = field(repr=False)
    size: int
    packed: float  # its share of the bytes that were given
    open: Callable[[], IO[bytes]] = field(repr=False)

    @contextmanager
    def text(self) -> Iterator[TextIO]:
        """Open it as text. Bytes that do not decode become lone surrogates."""
        with self.open() as file:
            encoding = json.detect_encoding(file.read(4))
            file.seek(0)
            yield io.TextIOWrapper(file, encoding, errors="surrogateescape")


def layers(source: Source, stack: ExitStack) -> Iterator[list[Member]]:
    """List a source's files, then those of the ZIPs among them, and so on. `stack` closes them.

    A ZIP within another is unpacked only when its layer is asked for.
    """
    is_upload = isinstance(source, bytes)
    room = limits.OWN_INNER_ZIP_BYTES if is_upload else limits.WORKSPACE_BYTES
    # Seeking back in a packed file unpacks it anew. An upload never touches the disk.
    scratch: Callable[[], IO[bytes]] = io.BytesIO if is_upload else TemporaryFile
    members = _outermost(source, stack)
    yield members
    for depth in range(limits.ZIP_DEPTH):
        archives = [member for member in members if member.path.suffix.lower() == ".zip"]
        if not archives:
            return
        if depth + 1 == limits.ZIP_DEPTH:
            raise RapportError(f"The ZIPs lie more than {depth + 1} deep. Unpack them first.")
        check_size(archives, room, "Unpack the outer ZIP first.")
        room -= sum(archive.size for archive in archives)
        members = []
        for archive in archives:
            copy = stack.enter_context(scratch())
            with archive.open() as packed:
                shutil.copyfileobj(packed, copy)
            members += _unzipped(archive, stack.enter_context(ZipFile(copy)))
        yield members


def check_size(members: Sequence[Member], max_bytes: int, fix: str = "Split it.") -> None:
    """Refuse too much, before it is read. `zipfile` unpacks no more than a stated size."""
    size = sum(member.size for member in members)
    if size > max_bytes:
        raise RapportError(
            f"The file holds more than the {max_bytes // MIB:,} MiB that one import takes. {fix}"
        )
    if size > max(MIB, ZIP_EXPANSION * sum(member.packed for member in members)):
        raise RapportError(
            f"The ZIP expands to more than {ZIP_EXPANSION} times its size. Unpack it first."
        )


@contextmanager
def explain_file_errors() -> Iterator[None]:
    """Turn errors in opening, unpacking or decoding into a `RapportError` that names the fix."""
    try:
        yield
    except (BadZipFile, zlib.error, EOFError, NotImplementedError):
        raise RapportError("The ZIP is damaged or incomplete. Download it again.") from None
    except UnicodeError:
        raise RapportError(NOT_TEXT) from None
    except OSError as error:
        cause = error.strerror or "it is not an ordinary file"
        raise RapportError(f"Cannot read the file: {cause}. Check the path.") from None


def _outermost(source: Source, stack: ExitStack) -> list[Member]:
    if isinstance(source, bytes):
        whole = Member(PurePosixPath(), len(source), len(source), partial(io.BytesIO, source))
    elif source.is_dir():
        found = {_path(each.relative_to(source).as_posix()): each for each in source.rglob("*")}
        wanted = (path for path in sorted(found) if _is_wanted(path) and found[path].is_file())
        return [_on_disk(path, found[path]) for path in wanted]
    elif source.exists() and not source.is_file():
        raise RapportError("That is a pipe or a device. Give the path of a file or a folder.")
    else:
        whole = _on_disk(PurePosixPath(), source)
    file = stack.enter_context(whole.open())
    is_zip = file.read(2) == b"PK"
    return _unzipped(whole, stack.enter_context(ZipFile(file))) if is_zip else [whole]


def _on_disk(path: PurePosixPath, file: Path) -> Member:
    size = file.stat().st_size
    return Member(path, size, size, lambda: file.open("rb"))


def _unzipped(outer: Member, archive: ZipFile) -> list[Member]:
    share = outer.packed / outer.size
    found = [
        Member(path, info.file_size, info.compress_size * share, partial(_unpack, archive, info))
        for info in archive.infolist()
        if not info.filename.endswith(("/", "\\"))
        if _is_wanted(path := outer.path / _path(_name_of(info)))
    ]
    return sorted(found, key=lambda member: member.path)


def _unpack(archive: ZipFile, info: ZipInfo) -> IO[bytes]:
    if info.flag_bits & _ENCRYPTED or info.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise RapportError("The ZIP has a password or unusual compression. Unpack it first.")
    return archive.open(info)


def _name_of(info: ZipInfo) -> str:
    if not info.flag_bits & _UTF8_NAME:
        with suppress(UnicodeError):  # Slack and macOS write UTF-8 and do not say so
            return info.filename.encode("cp437").decode()
    return info.filename


def _path(name: str) -> PurePosixPath:
    return PurePosixPath(normalize("NFC", name).replace("\\", "/").lstrip("/"))


def _is_wanted(path: PurePosixPath) -> bool:
    """Leave out what macOS adds, and the attachments that DiscordChatExporter downloads.

    Anyone could have attached a file that looks like an export.
    """
    is_beside = any(name == "__MACOSX" or name.endswith("_Files") for name in path.parts[:-1])
    return not (is_beside or path.name.startswith("."))
