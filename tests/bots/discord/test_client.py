from dataclasses import replace

import pytest

from rapport_bots.discord.client import DiscordClient
from rapport_bots.platform.cards import Card
from rapport_bots.platform.client import HistoryRange
from rapport_bots.platform.errors import PermanentError
from rapport_bots.platform.events import Attachment
from rapport_memory.refs import MessageRef, Platform, RoomKind, RoomRef, SpaceRef, ThreadRef
from tests.fakes.discord import FakeDiscord
from tests.fakes.discord import world as w

NOTES = ("notes.txt", "text/plain; charset=utf-8", b"buy milk")


@pytest.fixture
def room(p, general):
    return RoomRef(SpaceRef(Platform.DISCORD, p.world.guild), general)


@pytest.mark.parametrize(
    ("open_role", "overwrites", "kind"),
    [
        (None, {}, "open"),
        (None, {"everyone": "deny"}, "closed"),
        (None, {"Contractors": "deny"}, "closed"),
        (None, {"ana": "deny"}, "closed"),
        (None, {"everyone": "deny", "Members": "allow"}, "closed"),
        ("Members", {"everyone": "deny", "Members": "allow"}, "open"),
        ("Members", {"everyone": "deny", "Contractors": "allow"}, "closed"),
        ("Members", {"Members": "allow", "Contractors": "deny"}, "open"),
        ("Members", {"Members": "allow", "ana": "deny"}, "closed"),
        ("Members", {"Members": "deny"}, "closed"),
        ("Misspelt", {"everyone": "deny", "Members": "allow"}, "closed"),
    ],
)
async def test_a_room_is_open_if_nobody_is_shut_out(
    p, config, room, ana, open_role, overwrites, kind
):
    ids = {name: p.world.add_role(name) for name in ("Members", "Contractors")}
    ids |= {"everyone": p.world.guild, "ana": ana}
    for who, how in overwrites.items():
        await p.overwrite(room.key, ids[who], **{how: w.VIEW})
    await p.overwrite(room.key, p.world.bot, allow=w.VIEW)
    async with DiscordClient(replace(config, open_role=open_role)) as client:
        assert await client.room_kind(room) == kind


BOTH = w.VIEW | w.READ_HISTORY


@pytest.mark.parametrize(
    ("overwrites", "kind"),
    [
        ({"everyone": (0, w.READ_HISTORY)}, "no_history"),
        ({"Members": (0, w.READ_HISTORY)}, "no_history"),
        ({"ana": (0, w.READ_HISTORY)}, "no_history"),
        ({"everyone": (0, w.READ_HISTORY), "Members": (BOTH, 0)}, "no_history"),
        ({"everyone": (0, BOTH), "Members": (w.VIEW, 0)}, "no_history"),
        ({"everyone": (0, w.VIEW), "Members": (w.VIEW, 0), "Muted": (0, BOTH)}, "no_history"),
        ({"everyone": (0, BOTH), "Members": (BOTH, 0)}, "closed"),
        ({"everyone": (0, BOTH), "Members": (BOTH, 0), "Muted": (0, w.READ_HISTORY)}, "closed"),
        ({"Muted": (0, BOTH)}, "closed"),
        ({"ana": (0, BOTH)}, "closed"),
        ({"Muted": (0, w.SEND)}, "open"),
    ],
)
async def test_a_room_has_no_history_if_some_reader_lacks_it(
    p, client, room, ana, overwrites, kind
):
    ids = {name: p.world.add_role(name) for name in ("Members", "Muted")}
    ids |= {"everyone": p.world.guild, "ana": ana}
    for who, bits in overwrites.items():
        await p.overwrite(room.key, ids[who], *bits)
    await p.overwrite(room.key, p.world.bot_role, allow=BOTH)
    thread = p.channels.add_thread(room.key, "secret", kind=w.PRIVATE_THREAD)
    assert await client.room_kind(room) == kind
    assert await client.room_kind(replace(room, key=thread.id)) == kind.replace("open", "closed")


async def test_a_voice_channels_chat_is_open_only_if_all_can_connect(p, client, room):
    voice = replace(room, key=await p.add_channel("lounge", kind=w.VOICE))
    assert await client.room_kind(voice) is RoomKind.OPEN
    await p.overwrite(voice.key, p.world.guild, deny=w.CONNECT)
    assert await client.room_kind(voice) is RoomKind.CLOSED


async def test_a_private_thread_is_closed_even_after_a_rate_limit(p, client, room):
    thread = p.channels.add_thread(room.key, "secret", kind=w.PRIVATE_THREAD)
    p.fail("channel", "rate_limit")
    assert await client.room_kind(replace(room, key=thread.id)) is RoomKind.CLOSED


async def test_membership_is_asked_of_the_server(p, client, room, ana):
    assert await client.roles_in(room.space, p.account(ana)) == frozenset()
    manager = p.account(p.add_user("Root", admin=True))
    assert await client.roles_in(room.space, manager) == {p.world.manager_role}
    assert await client.roles_in(room.space, p.account("7")) is None
    assert await client.roles_in(SpaceRef(Platform.DISCORD, "7"), p.account(ana)) is None


async def test_history_is_the_root_and_the_latest_with_speakers(p, client, room, ana):
    root = await p.say(ana, room.key, f"deploy is Friday, see <#{room.key}>")
    ben, other = p.add_user("Ben"), p.world.add_user("CI", bot=True)
    for user, text in [(ben, "old"), (ben, f"sure, <@{ana}>?"), (other, "passed"), (ana, "when?")]:
        last = await p.say(user, room.key, text, thread=root)
    found = await client.history(
        ThreadRef(room, room.key, root.key), HistoryRange(MessageRef(root.key, last.key), 3)
    )
    assert [(each.author_name, each.text, each.is_bot) for each in found] == [
        ("Ana", "deploy is Friday, see #general", False),
        ("Ben", "sure, @Ana?", False),
        ("CI", "passed", True),
    ]


async def test_a_file_is_read_after_its_url_expired(p, client, listener, hear, ana):
    message = await hear(ana, p.dm(ana), "", files=[NOTES])
    (file,) = message.attachments
    assert (file.name, file.media_type, file.size) == ("notes.txt", "text/plain", 8)
    p.world.signature += 1
    assert await client.download(message.ref, file, 8) == b"buy milk"
    with pytest.raises(PermanentError, match="too_large"):
        await client.download(message.ref, replace(file, size=1), 7)


async def test_a_file_on_another_host_is_never_fetched(client):
    async with FakeDiscord() as elsewhere:
        elsewhere.api.files["1"] = b"private"
        file = Attachment("a", "text/plain", 7, f"{elsewhere.world.url}/attachments/1?hm=0")
        with pytest.raises(PermanentError, match="foreign_host"):
            await client.download(None, file, 100)


async def test_ephemerals_and_files_go_to_the_dm(p, client, room, ana):
    await client.send_ephemeral(
        ThreadRef(room, room.key), p.account(ana), Card("*I* remember @here")
    )
    await client.send_file(p.account(ana), "memory.json", b"{}")
    assert [each.text for each in p.ephemerals(ana)] == ["*I* remember @here"]
    assert [(each.name, each.content) for each in p.files(ana)] == [("memory.json", b"{}")]
    assert not p.world.channels[room.key].messages


async def test_a_closed_dm_is_a_refusal(p, client, ana):
    p.world.closed_dms.add(ana)
    with pytest.raises(PermanentError, match="50007"):
        await client.send_file(p.account(ana), "memory.json", b"{}")


async def test_a_learned_message_gets_a_reaction(p, client, ana, general):
    message = await p.say(ana, general, "I am vegan")
    await client.mark_learned(MessageRef(general, message.key), "🧠")
    assert message.reactions == ["🧠"]


async def test_links_lead_to_the_message(p, client, room, ana):
    direct = await client.direct_thread(p.account(ana))
    assert client.link(direct, MessageRef("1", "2")) == "https://discord.com/channels/@me/1/2"
    in_thread = client.link(ThreadRef(room, room.key, "1"), MessageRef("1", "2"))
    assert in_thread == f"https://discord.com/channels/{p.world.guild}/1/2"
    assert client.link(direct, MessageRef("import", "a")) is None
