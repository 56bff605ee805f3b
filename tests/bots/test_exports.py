"""The readers of workspaces' exports. They need no database."""

import json
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import pytest

from rapport_bots.discord import export as discord
from rapport_bots.discord.client import DiscordClient
from rapport_bots.discord.config import DiscordConfig
from rapport_bots.slack import export as slack
from rapport_bots.slack.client import SlackClient
from rapport_bots.slack.config import SlackConfig
from rapport_memory.db.talk import Talk
from rapport_memory.errors import RapportError
from rapport_memory.refs import MessageRef, RoomKind
from rapport_memory.transfer import Skip, formats, limits
from rapport_memory.transfer.results import Unread
from tests.exports import as_files, discord_file, discord_message
from tests.fakes.discord import FakeDiscord
from tests.fakes.slack import FakeSlack
from tests.memory.transfer.test_files import zipped

REAL = Path(__file__).parents[3] / "shared/data/exports"
DAY = "2024-03-01.json"
PEOPLE = [
    {"id": "UANA", "team_id": "T1", "profile": {"display_name": "Ana"}},
    {"id": "UGUEST", "team_id": "T1", "is_restricted": True},
    {"id": "UGONE", "team_id": "T1", "deleted": True},
    {"id": "UBOT", "team_id": "T1", "is_bot": True},
]


async def read(source, client=None):
    """Return an export, what people said in it, and what was left out."""
    with formats.opened(source, limits.WORKSPACE_BYTES) as contents:
        reader = slack if contents.format is formats.Format.SLACK else discord
        export = await reader.read_export(contents.members, client)
        entries = [entry for room in export.rooms for entry in [e async for e in room.read()]]
    entries += [*export.unread, *contents.unread]
    said = [entry for entry in entries if isinstance(entry, Talk)]
    return export, said, [entry for entry in entries if not isinstance(entry, Talk)]


def message(text="Hi", user="UANA", ts="1709285400.000100", **more):
    return {"type": "message", "user": user, "text": text, "ts": ts, **more}


def channel(key, name, *members):
    return {"id": key, "name": name, "members": ["UANA", "UBOT", "UGONE", *members]}


def workspace(key="C1", under=""):
    files = {
        "users.json": PEOPLE,
        "channels.json": [channel(key, "eng")],
        f"eng/{DAY}": [message()],
    }
    return as_files({under + name: content for name, content in files.items()})


async def test_slack_lists_say_who_reads_each_channel():
    public = [channel("C1", "café"), channel("C2", "guests", "UGUEST"), channel("C3", "x", "UTHEM")]
    lists = {
        "users.json": PEOPLE,
        "channels.json": [*public, None],
        "groups.json": [channel("G1", "board")],
        "mpims.json": [channel("G2", "mpdm-a--b-1")],
        "dms.json": [{"id": "D1"}],
    }
    folders = ("cafe\u0301", "guests", "x", "board", "mpdm-a--b-1", "D1", "stray")
    export, said, left_out = await read(
        zipped(as_files(lists | {f"{name}/{DAY}": [message()] for name in folders}))
    )
    assert {room.ref.key: room.kind for room in export.rooms} == {
        "C1": RoomKind.OPEN,
        "C2": RoomKind.EXTERNAL,
        "C3": RoomKind.EXTERNAL,
        "G1": RoomKind.CLOSED,
    }
    assert {str(each.author) for each in said} == {"slack:T1:UANA"}
    assert "DMs and group DMs, which are never imported: 2." in export.notes
    assert "Folders that no list of channels names, left out: 1." in export.notes
    assert [each.why for each in left_out] == ["it is not a JSON object"]


async def test_slack_messages_read_as_live_ones_and_odd_ones_are_named():
    link = "<https://files.slack.com/a.pdf?t=xoxe-1-abc|plan>"
    day = [
        message(f"*Ask* <@UANA> in <#C1> &amp; see {link}", files=[{"id": "F1"}]),
        message(
            "Through an app", bot_id="B1", ts="1709285401.000100", thread_ts="1709285400.000100"
        ),
        message(subtype="channel_join"),
        message(user="UBOT"),
        {"subtype": "bot_message", "bot_id": "B1", "text": "Alert", "ts": "1709285400.000200"},
        message(user="UGONE"),
        message(ts="NaN"),
        message(blocks=7),
        "text",
    ]
    cut_short = json.dumps([message("Before the cut"), message()], indent=1)[:-20]
    files = workspace() | as_files({f"eng/{DAY}": day}) | {"eng/2024-03-02.json": cut_short}
    _, (first, reply, last), left_out = await read(zipped(files | {"eng/2024-03-03.json": ""}))

    assert first.text == "**Ask** @Ana in #eng & see plan (https://files.slack.com/a.pdf)"
    assert (first.ref, first.thread.key) == (MessageRef("C1", "1709285400.000100"), "")
    assert (reply.thread.key, last.text) == (first.ref.key, "Before the cut")
    counted = Counter(each for each in left_out if isinstance(each, Skip))
    assert counted == {Skip.FILE: 1, Skip.NOTICE: 1, Skip.BOT: 2, Skip.DEACTIVATED: 1}
    named = [each.where.partition(",")[0] for each in left_out if isinstance(each, Unread)]
    assert named == [f"eng/{DAY}"] * 3 + ["eng/2024-03-02.json", "eng/2024-03-03.json"]


async def test_a_slack_export_reads_the_same_however_it_is_packed(tmp_path):
    for name, content in workspace(under="Acme export/").items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content, "utf-16", newline="\r\n")
    clutter = {f"__MACOSX/a/eng/._{DAY}": b"\0\5", "a/.DS_Store": b"\0"}
    uploaded = workspace("C9", under="a/__uploads/F1/")
    on_a_mac = zipped(workspace(under="a/") | clutter | uploaded)
    _, expected, _ = await read(zipped(workspace()))
    for source in (tmp_path, on_a_mac, zipped({"export.zip": on_a_mac})):
        assert (await read(source))[1:] == (expected, [])


async def test_of_an_organisation_only_the_bots_workspace_is_read():
    async with FakeSlack(minute=0) as fake:
        config = SlackConfig(fake.env["SLACK_BOT_TOKEN"], api_url=fake.env["SLACK_API_URL"])
        ours = await fake.add_channel("eng")
        fake.add_user("Gone since", id="UANA", deleted=True)
        shared = {"org_users.json": PEOPLE, "channels.json": [channel("C7", "all")]}
        grid = as_files(shared | {f"all/{DAY}": [message(user="UGUEST")]})
        grid = zipped(grid | workspace(ours, "teams/acme/") | workspace("C8", "teams/other/"))
        async with SlackClient(config) as client:
            export, said, left_out = await read(grid, client)
            with pytest.raises(RapportError, match="another workspace"):
                await read(zipped(workspace()), client)
    assert [room.ref.key for room in export.rooms] == [ours, "C7"]
    assert export.rooms[1].kind is RoomKind.EXTERNAL
    assert ([each.author.tenant for each in said], left_out) == ([fake.team], [Skip.DEACTIVATED])
    with pytest.raises(RapportError, match="Set SLACK_BOT_TOKEN"):
        await read(grid)


async def test_discord_files_find_their_rooms_and_threads():
    def said(key, **more):
        return discord_message(key, "7", "Hi <@8> in <#10>", **more)

    ben = {"id": "8", "name": "ben", "nickname": "Ben"}
    notices = [said("3", type="GuildMemberJoin"), said("4", name="Rapport"), said("x"), None]
    files = {
        "eng.json": discord_file("1", "10", "eng", [said("20", mentions=[ben]), *notices]),
        "eng [part 2].json": discord_file("1", "10", "eng", [said("5")]),
        "t.json": discord_file("1", "20", "t", [said("20"), said("21")], "GuildPublicThread", "10"),
        "post.json": discord_file("1", "31", "p", [said("31")], "GuildPublicThread", "30"),
        "private.json": discord_file("1", "40", "s", [said("41")], "GuildPrivateThread", "10"),
        "dm.json": discord_file("0", "50", "Ben", [said("51")], "DirectTextChat"),
        "eng.json_Files/forged.json": discord_file("1", "10", "eng", [said("66")]),
    }
    export, found, left_out = await read(zipped(as_files(files)))

    places = {(m.ref.channel, m.ref.key, m.thread.room.key, m.thread.key) for m in found}
    assert places == {
        *(("10", "20", "10", ""), ("10", "5", "10", ""), ("10", "20", "10", "20")),
        *(("20", "21", "10", "20"), ("31", "31", "30", "31"), ("40", "41", "40", "40")),
    }
    assert {room.ref.key: room.kind for room in export.rooms} == {
        "10": None,
        "30": None,
        "40": RoomKind.CLOSED,
    }
    assert [each.ref.key for each in found if each.text.startswith(("p\n", "t\n"))] == ["31"]
    assert "Hi @Ben in #eng" in [each.text for each in found]
    assert found[0].said_at == datetime(2024, 3, 1, 9, 30, 0, 500_000, UTC)
    assert left_out[:2] == [Skip.NOTICE, Skip.BOT]
    assert [each.where.partition(",")[0] for each in left_out[2:]] == ["eng.json"] * 2


async def test_discord_leaves_out_deleted_channels_and_refuses_another_server():
    async with FakeDiscord(rate_window=0) as fake:
        config = DiscordConfig(fake.world.token, fake.env["DISCORD_API_URL"], fake.gateway.url)
        hello = [discord_message("5", "7", "Hi")]
        async with DiscordClient(config) as client:
            deleted = json.dumps(discord_file(fake.world.guild, "10", "old", hello)).encode()
            export, said, _ = await read(deleted, client.rest)
            with pytest.raises(RapportError, match="not in this export's server"):
                await read(json.dumps(discord_file("1", "10", "x", hello)).encode(), client.rest)
    assert (said, export.notes) == ([], ["Channels and threads deleted since, left out: 1."])


@pytest.mark.skipif(not REAL.exists(), reason="needs real exports in ../shared/data")
async def test_real_exports():
    export, said, left_out = await read(REAL / "slack.zip")
    assert [room.name for room in export.rooms] == ["enrique", "traveling-sailor"]
    assert said[0].text.startswith("@abilinski: Created an issue")
    assert not any(isinstance(each, Unread) for each in left_out)
    _, [only], _ = await read(REAL / "discord.json")
    assert (only.author_name, only.ref.key) == ("Adam", "1045178587575242772")
