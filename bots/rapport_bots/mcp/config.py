"""The file of MCP servers, as Claude Desktop, Claude Code, Cursor and VS Code write it."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from dotenv import dotenv_values
from pydantic import AliasChoices, BaseModel, Field, ValidationError

from rapport_memory.errors import RapportError

SETTING = "RAPPORT_MCP_FILE"
EXAMPLE = '{"mcpServers": {"NAME": {"command": "...", "args": []}}}'
_PLACEHOLDER = re.compile(r"\$\{(?:env:)?([^{}]*?)(?::-([^{}]*))?\}")
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+:[ -~]*", re.ASCII)
_TYPES = ("stdio", "http", "streamablehttp", "sse")


@dataclass(frozen=True, repr=False)
class LocalServer:
    """A program that Rapport starts, and talks to on its standard input and output."""

    name: str
    command: str
    args: list[str]
    env: dict[str, str]
    cwd: Path
    disabled_tools: frozenset[str] = frozenset()


@dataclass(frozen=True, repr=False)
class RemoteServer:
    name: str
    url: str
    headers: dict[str, str] = field(default_factory=dict)
    uses_sse: bool = False  # the transport that Streamable HTTP replaced
    disabled_tools: frozenset[str] = frozenset()


ServerConfig = LocalServer | RemoteServer


class _ServerEntry(BaseModel, coerce_numbers_to_str=True):
    type: str = ""
    command: str = ""
    args: list[str] = []
    env: dict[str, str | bool | None] = {}
    env_file: str = Field("", alias="envFile")
    cwd: str = ""
    url: str = Field("", validation_alias=AliasChoices("url", "serverUrl", "httpUrl"))
    headers: dict[str, str] = {}
    disabled: bool = False
    enabled: bool = True
    disabled_tools: frozenset[str] = Field(frozenset(), alias="disabledTools")


def read_servers(path: Path, environment: Mapping[str, str]) -> list[ServerConfig]:
    """List the file's enabled servers, in its order. Raise `RapportError` for any mistake in it.

    `environment` fills in `${NAME}`. No error quotes a value, since many are secret.
    """
    folder = path.absolute().parent
    project = folder.parent if folder.name in (".vscode", ".cursor") else folder
    variables = {"workspaceFolder": str(project), "userHome": str(Path.home()), **environment}
    servers: list[ServerConfig] = []
    for name, written in _entries(path).items():
        try:
            entry = _validated(written)
            if entry.enabled and not entry.disabled:
                servers.append(_server(name, _expanded(entry, variables), project))
        except RapportError as error:
            raise RapportError(f"In {SETTING}, the server {name!r} {error}") from None
    return servers


def _entries(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise RapportError(f"Cannot read {SETTING}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise RapportError(f"{SETTING} holds no UTF-8 text. Save it as UTF-8.") from None
    except json.JSONDecodeError as error:
        raise RapportError(
            f"{SETTING} is not valid JSON at line {error.lineno}, column {error.colno}. Use "
            "straight double quotes, and take out comments and trailing commas."
        ) from None
    match content:
        case (
            {"mcpServers": dict(entries)}
            | {"servers": dict(entries)}
            | {"mcp": {"servers": dict(entries)}}
        ):
            return entries
    raise RapportError(f"{SETTING} lists no servers. Write {EXAMPLE}.")


def _validated(written: object) -> _ServerEntry:
    if not isinstance(written, dict):
        raise RapportError(f"is no object. Write {EXAMPLE}.")
    try:
        return _ServerEntry.model_validate({k: v for k, v in written.items() if v is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        advice = fault["msg"].replace("Input should", "it should")
        raise RapportError(f'has a wrong "{fault["loc"][0]}": {advice}.') from None


def _expanded(entry: _ServerEntry, variables: Mapping[str, str]) -> _ServerEntry:
    def value_of(found: re.Match[str]) -> str:
        name, default = found.groups()
        if name.startswith("input:"):
            raise RapportError(f"asks for ${{{name}}}. Write ${{NAME}}, and set that variable.")
        if (value := variables.get(name) or default) is None:
            raise RapportError(f"needs the variable {name}. Set it, or write ${{{name}:-}}.")
        return str(value)

    def expand(value: object) -> object:
        match value:
            case str():
                return _PLACEHOLDER.sub(value_of, value)
            case list():
                return list(map(expand, value))
            case dict():
                return {key: expand(each) for key, each in value.items()}
        return value

    return entry.model_copy(update={key: expand(value) for key, value in entry})


def _server(name: str, entry: _ServerEntry, project: Path) -> ServerConfig:
    kind = re.sub("[-_]", "", entry.type.lower())
    if kind and kind not in _TYPES:
        raise RapportError('has a "type" that Rapport does not speak. Use stdio, http or sse.')
    if kind == "stdio" or (entry.command and not kind):
        return _local(name, entry, project)
    if not entry.url:
        raise RapportError('needs a "url".' if kind else 'needs a "command" or a "url".')
    return _remote(name, entry, kind)


def _local(name: str, entry: _ServerEntry, project: Path) -> LocalServer:
    if not (command := entry.command.strip()):
        raise RapportError('needs a "command".')
    written: dict[str, str | bool | None] = {}
    if entry.env_file:
        try:
            with (project / Path(entry.env_file).expanduser()).open(encoding="utf-8-sig") as file:
                written |= dotenv_values(stream=file, interpolate=False)
        except (OSError, ValueError):
            raise RapportError('has an "envFile" that cannot be read. Check its path.') from None
    env = {
        key: value if isinstance(value, str) else json.dumps(value)
        for key, value in (written | entry.env).items()
        if value is not None
    }
    cwd = project / Path(entry.cwd).expanduser()
    return LocalServer(name, command, entry.args, env, cwd, entry.disabled_tools)


def _remote(name: str, entry: _ServerEntry, kind: str) -> RemoteServer:
    url, headers = entry.url.strip(), {key: value.strip() for key, value in entry.headers.items()}
    try:
        parts = urlsplit(url)
        is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_whole = False
    if not is_whole:
        raise RapportError('needs a whole "url", starting with https:// or http://.')
    if not all(_HEADER.fullmatch(f"{key}:{value}") for key, value in headers.items()):
        raise RapportError("has a header with a character that HTTP forbids. Copy it again.")
    uses_sse = kind == "sse" or (not kind and parts.path.rstrip("/").endswith("/sse"))
    return RemoteServer(name, url, headers, uses_sse, entry.disabled_tools)
