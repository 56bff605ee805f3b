"""Each common mistake is named alike by `doctor` and by `serve`. An outage stops only `doctor`."""

import asyncio
from types import SimpleNamespace

import psycopg
import pytest
from langsmith.utils import get_env_var
from psycopg.conninfo import make_conninfo

from rapport_memory.errors import RapportError
from rapport_service.commands import serve
from rapport_service.commands.doctor import doctor, examine
from tests.fakes.model import Failure, ToolCall

SECRETS = ("OPENAI_API_KEY", "RAPPORT_SECRET_KEY", "SLACK_BOT_TOKEN", "DISCORD_TOKEN")


@pytest.fixture
def setup(configured, environ, slack, discord, model, closed_port, empty_database_url):
    environ["OPENAI_API_KEY"] = "sk-not-to-be-shown"
    return SimpleNamespace(**locals())


def swapped_tokens(s):
    bot, app = s.environ["SLACK_BOT_TOKEN"], s.environ["SLACK_APP_TOKEN"]
    s.environ.update(SLACK_BOT_TOKEN=app, SLACK_APP_TOKEN=bot)
    return "Swap them"


def missing_scope(s):
    s.slack.api.scopes.remove("users:read")
    return "lacks the scopes users:read"


def http_events_without_a_port(s):
    s.environ.update(SLACK_APP_TOKEN="", SLACK_SIGNING_SECRET="signing")
    return "need PORT"


def intent_off(s):
    s.discord.world.content_intent = False
    return "Message Content Intent is off"


def wrong_model_name(s):
    s.environ["RAPPORT_MODEL"] = "gpt-typo"
    return "no such model"


def wrong_background_model_name(s):
    s.environ["RAPPORT_BACKGROUND_MODEL"] = "gpt-typo"
    return "no such model"


def wrong_model_key(s):
    s.model.answer = s.model.plain = Failure(401)
    return "Check OPENAI_API_KEY"


def model_refuses_connections(s):
    s.environ["OPENAI_BASE_URL"] = f"http://127.0.0.1:{s.closed_port}/v1"
    return "Cannot reach the model"


def no_model(s):
    s.environ.update(OPENAI_BASE_URL="", OPENAI_API_KEY="")
    return "No model is set"


def database_refuses_connections(s):
    s.environ["DATABASE_URL"] = f"postgres://me:hunter2@127.0.0.1:{s.closed_port}/rapport"
    return "Cannot connect to the database"


def offer_extension(s, name, version):
    with psycopg.connect(s.empty_database_url) as conn:  # hides the server's own list
        conn.execute(
            f"""CREATE VIEW pg_available_extensions (name, default_version, installed_version)
            AS SELECT '{name}', '{version}', NULL"""
        )
    options = "-c search_path=public,pg_catalog"
    s.environ["DATABASE_URL"] = make_conninfo(s.empty_database_url, options=options)


def no_pgvector(s):
    offer_extension(s, "plpgsql", "1.0")
    return "has no pgvector"


def lost_key(s):
    s.environ["RAPPORT_SECRET_KEY"] = "another-key-that-is-long-enough"
    return "not the key that this database was encrypted with"


def missing_persona_file(s):
    s.environ["RAPPORT_PERSONA_FILE"] = "nowhere.md"
    return "Cannot read RAPPORT_PERSONA_FILE"


def persona_fills_the_prompt(s):
    s.environ["RAPPORT_PERSONA"] = "Be kind. " * 6000
    return "set RAPPORT_PROMPT_TOKENS="


def command_that_must_stay(s):
    s.environ["RAPPORT_DISABLED_COMMANDS"] = "export, forget"
    return "RAPPORT_DISABLED_COMMANDS is not valid"


def tool_that_fails_to_import(s):
    s.environ["RAPPORT_TOOLS"] = "json:no_such_tool"
    return "Cannot import json:no_such_tool"


async def troubles():
    findings = await examine()
    return (
        " ".join(each.detail for each in findings if each.fault),
        " ".join(each.detail for each in findings if each.warning),
    )


@pytest.mark.parametrize(
    "make",
    [
        swapped_tokens,
        missing_scope,
        http_events_without_a_port,
        intent_off,
        wrong_model_name,
        wrong_background_model_name,
        wrong_model_key,
        model_refuses_connections,
        no_model,
        database_refuses_connections,
        no_pgvector,
        lost_key,
        missing_persona_file,
        persona_fills_the_prompt,
        command_that_must_stay,
        tool_that_fails_to_import,
    ],
)
async def test_doctor_and_serve_name_the_mistake(setup, served, caplog, make):
    cause = make(setup)
    with pytest.raises(RapportError, match=cause) as refusal:
        async with served():
            pass
    faults, _ = await troubles()
    assert cause in faults
    assert "\n" not in str(refusal.value) and not caplog.text
    secrets = filter(None, [*map(setup.environ.get, SECRETS), "hunter2"])
    assert not [secret for secret in secrets if secret in faults + str(refusal.value)]


async def test_a_good_setup_passes_and_is_left_as_it_was(setup, world, capsys):
    def answer(request):
        calls = "tools" in request.body and not request.tool_results
        return ToolCall("search_memory", {"query": "locker"}) if calls else "OK"

    setup.model.answer = answer
    before = await world.dump()
    await doctor()
    *findings, verdict = capsys.readouterr().out.splitlines()
    assert {line.split()[0] for line in findings} == {"ok"} and verdict == "Found no fault."
    for subject in (
        "pgvector",
        "Secret key",
        "Tools",
        "Structured",
        "Embedder",
        "scopes",
        "intent",
    ):
        assert any(subject in line for line in findings)
    assert await world.dump() == before


async def test_doctor_reports_everything_at_once(setup, capsys):
    mistakes = (swapped_tokens, intent_off, wrong_model_name, database_refuses_connections)
    causes = [make(setup) for make in mistakes]
    setup.environ.update(RAPPORT_CONCURRENCY="lots", RAPPORT_EMBEDDER="nonesuch")
    with pytest.raises(RapportError, match="Found 7 faults"):
        await doctor()
    printed = capsys.readouterr().out
    assert all(cause in printed for cause in [*causes, "RAPPORT_CONCURRENCY", "no model nonesuch"])


async def test_doctor_sends_no_key_anywhere_while_its_address_is_malformed(setup, monkeypatch):
    monkeypatch.setattr("rapport_memory.models.providers.OPENAI_URL", setup.model.url)
    setup.environ["OPENAI_BASE_URL"] = "localhost:11434"
    faults, warnings = await troubles()
    assert "OPENAI_BASE_URL is not valid" in faults and "Not checked" in warnings
    assert not setup.model.requests


async def test_doctor_does_not_migrate(setup):
    setup.environ["DATABASE_URL"] = setup.empty_database_url
    faults, warnings = await troubles()
    assert not faults and "rapport migrate" in warnings
    with psycopg.connect(setup.empty_database_url) as conn:
        assert not conn.execute("SELECT FROM pg_tables WHERE schemaname = 'public'").rowcount


@pytest.mark.parametrize("model_name", ["", "local"])
async def test_with_nothing_set_doctor_starts_nothing(environ, tmp_path, monkeypatch, model_name):
    monkeypatch.setattr("rapport_service.models.tryout_model", None)
    environ["RAPPORT_MODEL"] = model_name
    faults, warnings = await troubles()
    assert not faults and "try-out model" in warnings and "No platform" in warnings
    assert not list(tmp_path.iterdir())


async def test_a_model_without_tools_or_schemas_is_only_a_warning(setup):
    setup.model.unsupported, setup.model.plain = {"tools", "response_format"}, '{"facts": []}'
    faults, warnings = await troubles()
    assert not faults and "refuses tools" in warnings and "refuses JSON schemas" in warnings


async def test_a_misspelt_variable_and_tracing_are_warned_of(setup, served, caplog, request):
    setup.environ.update(RAPPORT_ALLOW_SPACE="T1", LANGSMITH_TRACING="true")
    setup.environ.update(LANGSMITH_ENDPOINT=f"http://127.0.0.1:{setup.closed_port}")
    setup.environ.update(OPENAI_BASE_URL="", OPENAI_API_KEY="")  # so that nothing is traced
    get_env_var.cache_clear()
    request.addfinalizer(get_env_var.cache_clear)
    async with served("clock"):
        for said in (caplog.text, (await troubles())[1]):
            assert "Did you mean RAPPORT_ALLOW_SPACES?" in said and "exports prompts" in said


@pytest.mark.parametrize("status", [429, 503])
async def test_serve_outlasts_a_passing_outage(setup, served, caplog, status):
    setup.model.plain = Failure(status)
    how = "rate_limit" if status == 429 else "error"
    setup.slack.fail("auth.test", how)
    setup.discord.fail("application", "lost_response", times=2)
    async with served():
        assert all(sign in caplog.text for sign in (str(status), "SLACK_BOT_TOKEN", "Discord API"))
        await setup.slack.connected()
        await setup.discord.connected()


async def test_serve_outlasts_a_silent_model(configured, model, served, caplog, monkeypatch):
    monkeypatch.setattr(serve, "CHECK_SECONDS", 0.2)
    model.plain = lambda request: asyncio.Event().wait()
    async with served("worker"):
        assert "did not answer" in caplog.text


async def test_a_worker_alone_needs_no_app_token(configured, slack, environ, served, caplog):
    del environ["SLACK_APP_TOKEN"]
    async with served("worker"):
        assert "Serving: worker." in caplog.text and "WARNING" not in caplog.text
