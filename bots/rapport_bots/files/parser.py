"""A program that reads a file on standard input, and writes its passages as JSON Lines.

Files are archives from strangers, so each gets a process with little time and memory, and no
credentials. It imports only the library that its file needs.
"""

import base64
import importlib
import io
import json
import os
import resource
import sys
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace

from rapport_bots.files import limits
from rapport_bots.files.passages import passages_of
from rapport_bots.files.sections import (
    DAMAGED,
    NEEDS_PASSWORD,
    NO_IMAGES,
    UNSUPPORTED,
    Section,
    Unreadable,
    UnreadPart,
)
from rapport_memory.files import NOT_READ, Image, NewPassage

_OFFICE = "application/vnd.openxmlformats-officedocument"
# The modules of `formats`, by media type and by the ending of a file's name.
_FORMATS = {
    "application/pdf": "pdf",
    f"{_OFFICE}.wordprocessingml.document": "word",
    f"{_OFFICE}.spreadsheetml.sheet": "sheets",
    f"{_OFFICE}.presentationml.presentation": "slides",
    "application/vnd.oasis.opendocument.spreadsheet": "sheets",
    ".pdf": "pdf",
    **dict.fromkeys((".docx", ".docm", ".dotx"), "word"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "sheets"),
    **dict.fromkeys((".pptx", ".pptm"), "slides"),
}
_SAVE_AS = {".doc": ".docx", ".odt": ".docx", ".pages": ".docx", ".ppt": ".pptx", ".odp": ".pptx"}
_PAGES = (".html", ".htm", ".xhtml", ".xls", ".doc")  # web apps export HTML under the last two
_ENCRYPTED_OFFICE_FILE = "EncryptedPackage".encode("utf-16-le")


def parse(data: bytes, suffix: str, *, images: bool) -> list[NewPassage]:
    """Read a file whose name ends in `suffix`. If anything is missing, a first passage says why."""
    try:
        passages, gaps = _within_limit(_read(data, suffix, images))
    except Unreadable as reason:
        passages, gaps = [], [str(reason)]
    except MemoryError:
        passages, gaps = [], [f"reading it needs more than {limits.PARSE_MEMORY // limits.MB:,} MB"]
    except Exception:  # each library has its own for a damaged file, beside the accidental ones
        passages, gaps = [], [DAMAGED]
    if not (passages or gaps):
        gaps = ["it holds no text"]
    return [NewPassage(NOT_READ, "; ".join(gaps))] * bool(gaps) + passages


def load(line: bytes) -> NewPassage:
    """Read a line of this program's output."""
    fields = json.loads(line)
    if image := fields["image"]:
        fields["image"] = Image(**image | {"data": base64.b64decode(image["data"])})
    return NewPassage(**fields)


def _read(data: bytes, suffix: str, images: bool) -> Iterable[Section | UnreadPart]:
    """Go by the content, and by the name only where that says nothing: labels are often wrong."""
    import chardet

    era = chardet.EncodingEra
    saved_by_people = era.MODERN_WEB | era.LEGACY_ISO | era.LEGACY_MAC
    found = chardet.detect(data, encoding_era=saved_by_people, max_bytes=len(data) or 1)
    media_type = found["mime_type"] or ""
    if found["encoding"]:
        text = data.decode(found["encoding"], errors="replace")
        if suffix in _PAGES and (suffix.endswith(("html", "htm")) or text.lstrip()[:1] == "<"):
            return _sections("html", text)
        return [Section("", text)]
    if media_type.startswith("image/"):
        if not images:
            raise Unreadable(NO_IMAGES)
        return _sections("image", data)
    if module := _FORMATS.get(media_type) or _FORMATS.get(suffix):
        if module == "pdf":
            return _sections(module, data, images)
        _check_office_file(data)
        return _sections(module, data)
    if modern := _SAVE_AS.get(suffix):
        raise Unreadable(f"{suffix} files are not read, so save it as {modern} or PDF")
    raise Unreadable(UNSUPPORTED)


def _check_office_file(data: bytes) -> None:
    if data.startswith(b"PK"):
        entries = zipfile.ZipFile(io.BytesIO(data)).infolist()
        if sum(entry.file_size for entry in entries) > limits.UNPACKED_BYTES:
            raise Unreadable(f"it unpacks to more than {limits.UNPACKED_BYTES // limits.MB} MB")
    elif _ENCRYPTED_OFFICE_FILE in data:
        raise Unreadable(NEEDS_PASSWORD)


def _sections(module: str, *arguments: object) -> Iterable[Section | UnreadPart]:
    reader = importlib.import_module(f"rapport_bots.files.formats.{module}")
    sections: Iterable[Section | UnreadPart] = reader.read(*arguments)
    return sections


def _within_limit(parts: Iterable[Section | UnreadPart]) -> tuple[list[NewPassage], list[str]]:
    """Take sections until the limit on text is reached, so that a reader stops there too."""
    passages: list[NewPassage] = []
    gaps, left = [], limits.CHARACTERS
    for part in parts:
        if isinstance(part, UnreadPart):
            gaps.append(part.reason)
        elif (text := _tidy(part.text)) or part.image:
            passages += passages_of(replace(part, text=text[:left]))
            if (left := left - len(text)) < 0:
                where = f", which end within {part.place}" if part.place else ""
                gaps.append(f"only its first {limits.CHARACTERS:,} characters were read{where}")
                break
    return passages, gaps


def _tidy(text: str) -> str:
    # Neither PostgreSQL nor a model's endpoint takes NUL or half a surrogate pair.
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
    return text.encode(errors="replace").decode().lstrip("\ufeff\n").rstrip()


def _lines(passages: Iterable[NewPassage]) -> Iterator[str]:
    for passage in passages:
        yield json.dumps(asdict(passage), default=lambda b: base64.b64encode(b).decode()) + "\n"


def restrain() -> None:
    """Limit this process."""
    os.nice(10)  # replies come first
    # The processor limit ends this process even if its parent was killed.
    resource.setrlimit(resource.RLIMIT_CPU, (limits.PARSE_SECONDS + 1,) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a dump would hold the file in the clear
    if sys.platform == "linux":  # macOS refuses this limit
        resource.setrlimit(resource.RLIMIT_DATA, (limits.PARSE_MEMORY,) * 2)


if __name__ == "__main__":
    restrain()
    # Pillow and PDFium's wrapper would load it, with a thread and a buffer for each core.
    sys.modules["numpy"] = None  # type: ignore[assignment]
    ending, *options = sys.argv[1:]
    sys.stdout.writelines(_lines(parse(sys.stdin.buffer.read(), ending, images=bool(options))))
