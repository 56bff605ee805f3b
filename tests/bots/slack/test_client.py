import contextlib

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from rapport_bots.platform.cards import Card
from rapport_bots.platform.client import HistoryRange
from rapport_bots.platform.errors import PermanentError, PlatformError, TransientError
from rapport_bots.platform.events import Attachment
from rapport_bots.slack.client import SlackClient
from rapport_bots.slack.config import SlackConfig
from rapport_memory.refs import MessageRef, Platform, RoomKind, RoomRef, SpaceRef, ThreadRef
from tests.bots.slack.conftest import config_for

SPACE = SpaceRef(Platform.SLACK, "T0ACME")


def thread_of(channel, key=""):
    return ThreadRef(RoomRef(SPACE, channel), channel, key)


@contextlib.asynccontextmanager
async def serving(respond):
    """Serve on loopback, and yield the address with a list of the requests that came."""
    requests = []

    async def handle(request):
        requests.append(request)
        return respond(request)

    async with RawTestServer(handle) as server:
        yield str(server.make_url("/")), requests


@pytest.mark.parametrize(
    ("fields", "kind"),
    [
        ({}, RoomKind.OPEN),
        ({"private": True}, RoomKind.CLOSED),
        ({"type": "mpim"}, RoomKind.CLOSED),
        ({"shared": True}, RoomKind.EXTERNAL),
        ({"private": True, "shared": True}, RoomKind.EXTERNAL),
    ],
)
async def test_a_rooms_kind_follows_its_readers(slack, client, fields, kind):
    slack.add_user("Gus", guest=True)
    channel = await slack.add_channel("room", **fields)
    assert await client.room_kind(RoomRef(SPACE, channel)) is kind


async def test_a_new_guest_on_the_last_page_makes_a_room_external(slack, client, general):
    slack.methods.page_size = 10
    for n in range(30):
        slack.add_user(f"Person {n}")
    assert await client.room_kind(RoomRef(SPACE, general)) is RoomKind.OPEN
    await slack.join(slack.add_user("Gus", guest=True, id="UZZZ"), general)
    assert await client.room_kind(RoomRef(SPACE, general)) is RoomKind.EXTERNAL
    assert slack.api.calls.count("users.info") == 1


@pytest.mark.parametrize("method", ["conversations.info", "conversations.members", "users.list"])
async def test_a_failed_lookup_gives_no_kind(slack, client, general, method):
    slack.fail(method, "error")
    with pytest.raises(TransientError):
        await client.room_kind(RoomRef(SPACE, general))


async def test_the_listing_of_21_000_accounts_resumes_after_the_rate_limit(slack, client, general):
    slack.methods.page_size, slack.api.minute = 999, 0
    people = [slack.add_user(f"Person {n}") for n in range(21_000)]
    small = await slack.add_channel("small", members=set(people[-3:]))
    large = await slack.add_channel("large", members=set(people[-200:]))
    slack.api.failures["users.list"].extend([None] * 20 + ["rate_limit"] * 2)
    with pytest.raises(TransientError):
        await client.room_kind(RoomRef(SPACE, large))
    assert await client.room_kind(RoomRef(SPACE, small)) is RoomKind.OPEN
    await slack.until(lambda: client.directory.roster.get(people[-4]) is False)
    assert await client.room_kind(RoomRef(SPACE, large)) is RoomKind.OPEN
    assert slack.api.calls.count("users.list") == 22 + 2  # no page was fetched twice


async def test_a_listing_that_an_error_broke_off_goes_on_from_there(slack, client, general):
    def list_then_fail(args, list_users=slack.methods.users_list):
        if not args.get("cursor"):
            slack.fail("users.list", "error")
        return list_users(args)

    slack.methods.page_size, slack.methods.users_list = 1, list_then_fail
    slack.add_user("Ana")
    with pytest.raises(TransientError):
        await client.room_kind(RoomRef(SPACE, general))
    slack.fail("conversations.members", "rate_limit")
    assert await client.room_kind(RoomRef(SPACE, general)) is RoomKind.OPEN


async def test_only_active_full_members_are_members(slack, client, ana):
    others = [{"guest": True}, {"deleted": True}, {"team_id": "T0OTHER"}]
    users = [ana, "U404", *(slack.add_user("Other", **fields) for fields in others)]
    roles = [await client.roles_in(SPACE, slack.account(user)) for user in users]
    assert roles == [frozenset(), None, None, None, None]
    assert await client.roles_in(SpaceRef(Platform.SLACK, "T0OTHER"), slack.account(ana)) is None


async def test_history_is_the_root_and_the_latest_messages_with_speakers(
    slack, client, ana, general
):
    slack.methods.page_size = 2
    alert = {"bot_id": "B1", "username": "Deploys", "attachments": [{"text": "deploy is Friday"}]}
    root, ben = await slack.say(ana, general, "", **alert), slack.add_user("Ben")
    for n in range(5):
        await slack.say((ana, ben)[n % 2], general, f"{n} & <@{ana}>", thread=root)
    await slack.say(ben, general, "joined", thread=root, subtype="channel_join")
    call = await slack.say(ana, general, "When?", thread=root, mention=True)
    await slack.say(ben, general, "later", thread=root)
    found = await client.history(
        thread_of(general, root.key), HistoryRange(MessageRef(general, call.key), 3)
    )
    assert [(m.author_name, m.text, m.is_bot) for m in found] == [
        ("Deploys", "deploy is Friday", True),
        ("Ben", "3 & @Ana", False),
        ("Ana", "4 & @Ana", False),
    ]
    assert (
        await client.history(
            thread_of(general, root.key), HistoryRange(MessageRef(general, root.key), 3)
        )
        == []
    )


async def test_a_running_threads_history_is_its_latest_messages(slack, client, ana, general):
    *_, last = [await slack.say(ana, general, str(n)) for n in range(5)]
    found = await client.history(thread_of(general), HistoryRange(MessageRef(general, last.key), 2))
    assert [message.text for message in found] == ["2", "3"]


async def test_a_send_ephemeral_shows_in_the_thread_the_channel_or_the_dm(
    slack, client, ana, general
):
    root, account = await slack.say(ana, general, "Hi"), slack.account(ana)
    await client.send_ephemeral(thread_of(general, root.key), account, Card("no replies yet"))
    await slack.say(ana, general, "More", thread=root)
    await client.send_ephemeral(thread_of(general, root.key), account, Card("<!here>"))
    await client.send_ephemeral(thread_of("C0GONE"), account, Card("not there"))
    assert [(shown.channel, shown.thread, shown.text) for shown in slack.ephemerals(ana)] == [
        (general, None, "no replies yet"),
        (general, root.key, "<!here>"),
        (slack.dm(ana), None, "not there"),
    ]
    assert (slack.bot_messages(), slack.pings) == ([], [])


async def test_a_file_is_sent_to_the_dm(slack, client, ana):
    await client.send_file(slack.account(ana), "memory.json", b"\x00\xff")
    assert slack.files(ana) == [("memory.json", b"\x00\xff")]


@pytest.mark.parametrize("emoji", ["brain", ":brain:", "🧠"])
async def test_marking_a_message_twice_is_harmless(slack, client, ana, general, emoji):
    said = await slack.say(ana, general, "I live in Oslo")
    for _ in range(2):
        await client.mark_learned(MessageRef(general, said.key), emoji)
    assert said.reactions == {"brain"}


async def test_a_link_leads_to_the_message_in_its_thread(client):
    link = client.link(thread_of("C1", "1.000001"), MessageRef("C1", "2.000002"))
    assert link == "https://slack.com/archives/C1/p2000002?thread_ts=1.000001&cid=C1"


@pytest.fixture
def file(slack):
    return slack.methods.add_file("a.txt", "text/plain", b"hello")


def fetch(client, file, limit=100):
    return client.download(None, Attachment(file.name, file.media_type, 0, file.id), limit)


async def test_a_file_is_fetched_within_its_limit(client, file):
    assert await fetch(client, file, 5) == b"hello"
    with pytest.raises(PermanentError, match="too_large"):
        await fetch(client, file, 4)


async def test_a_file_that_is_larger_than_it_claims_is_refused(slack, client, file):
    file.url = slack.methods.add_file("b.txt", "text/plain", b"x" * 1000).url
    with pytest.raises(PermanentError, match="too_large"):
        await fetch(client, file)


async def test_a_sign_in_page_is_not_taken_for_the_file(slack, client, file):
    file.url = slack.methods.add_file("login", "text/html", b"<html>").url
    with pytest.raises(PermanentError, match="denied"):
        await fetch(client, file)


async def test_a_redirect_within_slack_is_followed_but_not_forever(slack, client, file):
    slack.api.redirects[file.id] = slack.methods.add_file("b", "text/plain", b"moved").url
    assert await fetch(client, file) == b"moved"
    slack.api.redirects[file.id] = file.url
    with pytest.raises(PermanentError, match="redirects"):
        await fetch(client, file)


async def test_the_token_follows_enterprise_grids_redirect(slack, client, file, monkeypatch):
    trusts = SlackConfig.trusts
    async with serving(lambda request: web.Response(body=b"moved")) as (url, requests):

        def with_second_host(config, address, service):
            is_second = service == "files-origin" and address.startswith(url)
            return is_second or trusts(config, address, service)

        monkeypatch.setattr(SlackConfig, "trusts", with_second_host)
        slack.api.redirects[file.id] = url
        assert await fetch(client, file) == b"moved"
    assert requests[0].headers["Authorization"].startswith("Bearer xoxb-")


async def test_a_file_of_another_service_is_refused_as_such(client, file, monkeypatch):
    monkeypatch.setattr(file, "json", lambda: {"id": file.id, "is_external": True})
    with pytest.raises(PermanentError, match="external_file"):
        await fetch(client, file)


@pytest.mark.parametrize("redirected", [False, True])
async def test_no_other_host_is_asked_for_a_file(slack, client, file, redirected):
    async with serving(lambda request: web.Response()) as (url, requests):
        if redirected:
            slack.api.redirects[file.id] = url
        else:
            file.url = url
        with pytest.raises(PermanentError, match="foreign"):
            await fetch(client, file)
    assert requests == []


@pytest.mark.parametrize(
    ("address", "trusted"),
    [
        ("https://files.slack.com/a", True),
        ("https://files.slack-gov.com/a", True),
        ("http://files.slack.com/a", False),
        ("https://files.slack.com:8443/a", False),
        ("https://files.slack.com.a.example/a", False),
        ("https://files.slack.com@a.example/a", False),
        ("https://[", False),
        ("", False),
    ],
)
def test_only_slacks_own_origins_are_trusted(address, trusted):
    assert SlackConfig().trusts(address, "files") is trusted


@pytest.mark.parametrize("status", [200, 404, 429, 502])
@pytest.mark.parametrize("media_type", ["text/plain", "text/html", "application/json"])
async def test_a_proxys_page_fails_as_a_platform_error(slack, status, media_type):
    def page(request):
        return web.Response(status=status, text="ZEBRA", content_type=media_type)

    async with serving(page) as (url, _), SlackClient(config_for(slack, api_url=url)) as client:
        with pytest.raises(PlatformError if status == 404 else TransientError) as raised:
            await client.direct_thread(slack.account("U1"))
    assert "ZEBRA" not in str(raised.value)
