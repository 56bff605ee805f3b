"""Streams as different servers write them, byte for byte."""

import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from langchain_core.messages import HumanMessage

from memory.models.chat import ChatModel, ModelConfig
from memory.models.errors import ModelUnavailable
from memory.models.meter import TokenMeter

PROMPT = [HumanMessage("Hi")]


def chunk(text, finish_reason=None):
    choice = {"index": 0, "delta": {"content": text}, "finish_reason": finish_reason}
    return json.dumps({"choices": [choice]}, ensure_ascii=False)


WHOLE = f"data: {chunk('Grüß ')}\n\ndata: {chunk('dich', 'stop')}\n\ndata: [DONE]\n\n"


@pytest.fixture
async def server():
    async def stream(request):
        server.asked.append(request)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        sent = server.sends.encode()
        for start in range(0, len(sent), 7):  # so lines and characters are split
            await response.write(sent[start : start + 7])
        return response

    app = web.Application()
    app.router.add_post("/v1/chat/completions", stream)
    async with Server(app) as server:
        server.asked, server.sends = [], WHOLE
        yield server


@pytest.fixture
def answer(server, db, metrics):
    async def answer(url=None):
        chat = ChatModel(
            ModelConfig("m", url or str(server.make_url("/v1"))), TokenMeter(db, metrics)
        )
        try:
            return (await chat.answer(PROMPT, None, print)).text
        finally:
            await chat.close()

    return answer


@pytest.mark.parametrize(
    "sent",
    [
        WHOLE.replace("\n", "\r\n"),
        WHOLE.replace("data: ", "data:"),
        WHOLE.replace("data: ", ": still thinking\n\nevent: message\nid: 1\ndata: "),
        WHOLE.removesuffix("\n\ndata: [DONE]\n\n"),
        'data: {"choices": [], "prompt_filter_results": []}\n\n' + WHOLE,
    ],
    ids=["crlf", "no space", "comments and fields", "no last line", "no choices at first"],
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


async def test_a_query_in_the_address_is_kept(server, answer):
    await answer(str(server.make_url("/v1/?api-version=1")))
    assert server.asked[0].query == {"api-version": "1"}


async def test_a_proxy_is_used_unless_the_host_is_exempt(server, answer, monkeypatch):
    monkeypatch.setenv("http_proxy", str(server.make_url("")))
    for exempt in ("other.invalid", "127.0.0.1"):
        monkeypatch.setenv("no_proxy", exempt)
        await answer()
    assert [request.raw_path.startswith("http://") for request in server.asked] == [True, False]
