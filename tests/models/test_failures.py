"""Each provider's way to fail gives the error that names the cause, from one request."""

import asyncio
import logging
import socket
import traceback

import pytest

from rapport_memory.models import errors
from tests.fakes.model import CUT, Failure
from tests.models.calls import PROMPT, ask


@pytest.mark.parametrize(
    ("api", "status", "words", "error"),
    [
        ("chat", 402, "Insufficient Balance", errors.OutOfCredit),
        ("responses", 429, "insufficient_quota", errors.OutOfCredit),
        ("anthropic", 400, "Your credit balance is too low", errors.OutOfCredit),
        ("chat", 400, "Incorrect API key provided", errors.KeyRefused),
        ("chat", 400, "Please pass a valid API key", errors.KeyRefused),
        ("anthropic", 401, "invalid x-api-key", errors.KeyRefused),
        ("gemini", 400, "API key not valid. Please pass a valid API key.", errors.KeyRefused),
        ("chat", 400, "triggering Azure's content management policy", errors.ContentFiltered),
        ("chat", 403, "Your input was flagged for harassment", errors.ContentFiltered),
        ("chat", 400, "the request exceeds the available context size", errors.PromptTooLong),
        ("chat", 413, "Request too large", errors.PromptTooLong),
        ("anthropic", 529, "Overloaded", errors.ModelUnavailable),
        ("gemini", 429, "You exceeded your current quota", errors.ModelUnavailable),
        ("gemini", 503, "The model is overloaded.", errors.ModelUnavailable),
        ("responses", 500, "An error occurred", errors.ModelUnavailable),
        ("anthropic", 404, "model: typo", errors.ModelNotFound),
        ("gemini", 404, "models/typo is not found", errors.ModelNotFound),
    ],
)
async def test_a_failure_is_named_and_not_quoted(connect, model, caplog, api, status, words, error):
    caplog.set_level(logging.INFO)
    secret = "ZEBRA"
    model.answer = model.plain = Failure(status, message=f"{words} {secret}")
    chat = await connect(model.serve(api, key=secret))
    for call in (lambda: ask(chat), lambda: chat.complete(PROMPT, "summarize", None)):
        with pytest.raises(errors.ModelError) as raised:
            await call()
        assert raised.type is error
        assert secret not in "".join(traceback.format_exception(raised.value)) + caplog.text
    assert len(model.requests) == 2


async def test_a_prompt_beyond_the_window_is_too_long(connect, model, api):
    model.window = 1
    with pytest.raises(errors.PromptTooLong):
        await ask(await connect(model.serve(api)))
    assert len(model.refused) == 1


@pytest.mark.parametrize("how", ["cut", "silent"])
async def test_half_an_answer_is_an_outage(connect, model, api, how):
    model.answer = ["Half an", CUT if how == "cut" else asyncio.Event()]
    chat = await connect(model.serve(api), RAPPORT_MODEL_TIMEOUT="60" if how == "cut" else "0.2")
    with pytest.raises(errors.ModelUnavailable, match="broke off" if how == "cut" else "silent"):
        await ask(chat)


async def test_an_address_where_nothing_listens_is_named(connect, model, api, monkeypatch):
    monkeypatch.setattr("random.randint", lambda least, most: -1)  # Google's SDK waits 1 + this
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        model.url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        chat = await connect(model.serve(api), OPENAI_BASE_URL=model.url)
        with pytest.raises(errors.ModelUnreachable, match=chat.config.provider.url_setting):
            await ask(chat)
