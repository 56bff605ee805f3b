import json

import pytest

from rapport_bots.mcp.config import LocalServer, RemoteServer, read_servers
from rapport_memory.errors import RapportError

SERVERS = {
    "files": {
        "command": "npx",
        "args": ["-y", "${workspaceFolder}/docs", 8080],
        "env": {"KEY": "${TOKEN}", "MODE": "${MODE:-fast}", "DEBUG": True, "PORT": 1},
        "cwd": "tools",
        "envFile": "more.env",
        "autoApprove": ["write_file"],
        "disabledTools": ["move_file"],
    },
    "issues": {"url": "http://127.0.0.1/mcp", "headers": {"Authorization": "Bearer ${env:TOKEN}"}},
    "old": {"url": "http://127.0.0.1/sse", "headers": None},
    "typed": {"type": "streamable-http", "serverUrl": "http://127.0.0.1/sse"},
    "off": {"command": "${UNSET}", "disabled": True},
}


@pytest.mark.parametrize(
    ("name", "key", "encoding"),
    [(".mcp.json", "mcpServers", "utf-8-sig"), (".vscode/mcp.json", "servers", "utf-16")],
)
def test_it_reads_the_file_that_people_have(tmp_path, name, key, encoding):
    (path := tmp_path / name).parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({key: SERVERS, "preferences": {}}), encoding)
    (tmp_path / "more.env").write_text("EXTRA=yes\nKEY=overridden")
    env = {"EXTRA": "yes", "KEY": "s3cret", "MODE": "fast", "DEBUG": "true", "PORT": "1"}
    args = ["-y", f"{tmp_path}/docs", "8080"]
    assert read_servers(path, {"TOKEN": "s3cret"}) == [
        LocalServer("files", "npx", args, env, tmp_path / "tools", {"move_file"}),
        RemoteServer("issues", "http://127.0.0.1/mcp", {"Authorization": "Bearer s3cret"}),
        RemoteServer("old", "http://127.0.0.1/sse", uses_sse=True),
        RemoteServer("typed", "http://127.0.0.1/sse"),
    ]


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ('{"mcpServers": {\n"s3cret": {},}}', "line 2"),
        ("[]", "lists no servers"),
        ("s3cret", "not valid JSON"),
        (["s3cret"], "'a' is no object"),
        ({}, 'needs a "command" or a "url"'),
        ({"command": "x", "args": "s3cret"}, 'wrong "args"'),
        ({"command": "x", "env": {"A": "${UNSET}"}}, "the variable UNSET"),
        ({"command": "${input:key}"}, "set that variable"),
        ({"url": "s3cret.invalid/mcp"}, 'whole "url"'),
        ({"url": "http://127.0.0.1", "type": "ws"}, "stdio, http or sse"),
        ({"url": "http://127.0.0.1", "headers": {"A": "s3cret\nB"}}, "HTTP forbids"),
    ],
)
def test_a_mistake_is_named_without_its_value(tmp_path, written, cause):
    content = written if isinstance(written, str) else json.dumps({"mcpServers": {"a": written}})
    (path := tmp_path / "mcp.json").write_text(content)
    with pytest.raises(RapportError, match=cause) as raised:
        read_servers(path, {})
    assert "s3cret" not in str(raised.value)
