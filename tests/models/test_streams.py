"""Streams as different servers write them, byte for byte."""

import asyncio
import json
from contextlib import AsyncExitStack
from unittest.mock import AsyncMock

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from langchain_core.messages import HumanMessage

from rapport_memory.models.chat import ChatModel
from rapport_memory.models.config import ModelConfig
from rapport_memory.models.errors import ModelUnavailable

PROMPT = [HumanMessage("Hi")]


def chunk(text, finish_reason=None):
    choice = {"index": 0, "delta": {"content": text}, "finish_reason": finish_reason}
    return json.dumps({"choices": [choice]}, ensure_ascii=False)


WHOLE = f"data: {chunk('Grüß ')}\n\ndata: {chunk('dich', 'stop')}\n\ndata: [DONE]\n\n"


@pytest.fixture
async def server():
    async def stream(request):
        server.asked.append(request)
        server.peers.add(request.transport.get_extra_info("peername"))
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        sent = server.sends.encode()
        for start in range(0, len(sent), 7):  # so lines and characters are split
            await response.write(sent[start : start + 7])
        await asyncio.sleep(server.lingers)
        return response

    app = web.Application()
    app.router.add_post("/v1/chat/completions", stream)
    async with Server(app) as server:
        server.asked, server.peers, server.sends, server.lingers = [], set(), WHOLE, 0
        yield server


@pytest.fixture
async def chat_at(server):
    def chat_at(url=None):
        config = ModelConfig("m", url or str(server.make_url("/v1")), "sk-ZEBRA")
        chat = ChatModel(config, AsyncMock())
        stack.push_async_callback(chat.close)
        return chat

    async with AsyncExitStack() as stack:
        yield chat_at


@pytest.fixture
def answer(chat_at):
    async def answer(url=None):
        return (await chat_at(url).answer(PROMPT, None, print)).text

    return answer


@pytest.mark.parametrize(
    "sent",
    [
        WHOLE.replace("\n", "\r\n"),
        WHOLE.replace("data: ", "data:"),
        WHOLE.replace("data: ", ": still thinking\n\nevent: message\nid: 1\ndata: "),
        WHOLE.removesuffix("\n\ndata: [DONE]\n\n"),
        'data: {"choices": [], "prompt_filter_results": []}\n\n' + WHOLE,
        WHOLE.replace("[DONE]", '{"choices": [{"content_filter_results": {}}]}\n\ndata: [DONE]'),
    ],
    ids=["crlf", "no space", "comments and fields", "no last line", "no choices", "no delta"],
)
async def test_each_spelling_of_a_stream_gives_the_same_answer(server, answer, sent):
    server.sends = sent
    assert await answer() == "Grüß dich"


@pytest.mark.parametrize(
    "ending", ['data: {"error": {"message": "ZEBRA"}}\n\ndata: [DONE]\n\n', "data: ZEBRA\n\n", ""]
)
async def test_a_stream_that_goes_wrong_is_tried_again_and_not_quoted(server, answer, ending):
    server.sends = f"data: {chunk('Half')}\n\n{ending}"
    with pytest.raises(ModelUnavailable) as raised:
        await answer()
    assert "ZEBRA" not in str(raised.value)


@pytest.mark.parametrize(
    "reason", ["model_length", "max_tokens", "insufficient_system_resource", "abort", "error"]
)
async def test_a_servers_own_word_for_an_unfinished_answer_is_known(server, chat_at, reason):
    server.sends = f"data: {chunk('Half an ans', reason)}\n\ndata: [DONE]\n\n"
    reply = await chat_at().answer(PROMPT, None, print)
    assert reply.text == "Half an ans" and reply.cut_short


async def test_a_query_in_the_address_is_kept(server, answer):
    await answer(str(server.make_url("/v1/?api-version=1")))
    assert server.asked[0].query == {"api-version": "1"}


async def test_a_password_in_the_address_is_sent_instead_of_the_key(server, answer):
    await answer(str(server.make_url("/v1").with_user("ana").with_password("x")))
    assert server.asked[0].headers["Authorization"].startswith("Basic ")


async def test_a_tool_call_needs_no_index(server, chat_at):
    call = {"id": "1", "function": {"name": "look", "arguments": "{}"}}
    choice = {"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}
    server.sends = f"data: {json.dumps({'choices': [choice]})}\n\n"
    [made] = (await chat_at().answer(PROMPT, None, print)).message.tool_calls
    assert made["name"] == "look"


async def test_a_body_that_ends_after_its_last_event_keeps_the_connection(server, chat_at):
    server.lingers, chat = 0.02, chat_at()
    for _ in range(2):
        await chat.answer(PROMPT, None, print)
    assert len(server.peers) == 1


async def test_a_body_that_stays_open_holds_up_no_answer(server, answer):
    server.lingers = 3600
    assert await answer() == "Grüß dich"


@pytest.mark.parametrize(
    ("name", "proxy", "exempt", "is_used"),
    [
        ("http_proxy", "http://{}", "other.invalid", True),
        ("http_proxy", "{}", "", True),
        ("all_proxy", "http://{}", "", True),
        ("http_proxy", "http://{}", "127.0.0.1", False),
        ("http_proxy", "http://{}", "{}", False),
    ],
)
async def test_proxy_settings_are_heeded(server, answer, monkeypatch, name, proxy, exempt, is_used):
    address = f"127.0.0.1:{server.port}"
    monkeypatch.setenv("http_proxy", "")
    monkeypatch.setenv(name, proxy.format(address))
    monkeypatch.setenv("no_proxy", exempt.format(address))
    await answer()
    assert server.asked[0].raw_path.startswith("http://") == is_used


async def test_a_proxy_does_not_see_the_key(answer, monkeypatch):
    heads = []

    async def refuse(reader, writer):
        heads.append(await reader.readuntil(b"\r\n\r\n"))
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1") as proxy:
        address = f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        monkeypatch.setenv("https_proxy", f"http://{address}")
        monkeypatch.setenv("no_proxy", "")
        with pytest.raises(ModelUnavailable):
            await answer(f"https://{address}/v1")
    assert heads[0].startswith(b"CONNECT") and b"ZEBRA" not in b"".join(heads)
