"""Which model the settings name, and how much it is given to read."""

import sys

import pytest
from pydantic import ValidationError

from rapport_memory.models.errors import ModelError
from rapport_service.models import model_configs
from tests.running import settings_from

GATEWAY = {"OPENAI_BASE_URL": "http://127.0.0.1:1/v1"}
CLAUDE = {"RAPPORT_MODEL": "anthropic:claude", "ANTHROPIC_API_KEY": "a"}


def described(config):
    return config.provider, config.name, config.api_key


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ({"OPENAI_API_KEY": "o"}, ("openai", "gpt-6-luna", "o")),
        ({"OPENAI_BASE_URL": "https://eu.api.openai.com/v1"}, ("openai", "gpt-6-luna", None)),
        ({"RAPPORT_MODEL": "openai:gpt-5"}, ("openai", "gpt-5", None)),
        (GATEWAY | {"RAPPORT_MODEL": "llama3.1:8b"}, ("compatible", "llama3.1:8b", None)),
        (GATEWAY | {"RAPPORT_MODEL": "anthropic:c"}, ("compatible", "anthropic:c", None)),
        (GATEWAY | CLAUDE, ("anthropic", "claude", "a")),
        ({"RAPPORT_MODEL": "google_genai:g", "GOOGLE_API_KEY": "g"}, ("google_genai", "g", "g")),
    ],
)
def test_a_name_leads_to_its_provider(env, expected):
    answering, background = model_configs(settings_from(env))
    assert described(answering) == expected and background == answering


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("haiku", ("anthropic", "haiku", "a")),
        ("anthropic:haiku", ("anthropic", "haiku", "a")),
        ("openai:gpt-5", ("openai", "gpt-5", "o")),
        ("google_genai:g", ("google_genai", "g", None)),
    ],
)
def test_a_background_model_has_its_own_key_and_options(name, expected):
    env = CLAUDE | {"OPENAI_API_KEY": "o", "RAPPORT_MODEL_OPTIONS": '{"top_k": 1}'}
    _, background = model_configs(settings_from(env | {"RAPPORT_BACKGROUND_MODEL": name}))
    assert described(background) == expected and not background.options


@pytest.mark.parametrize("written", ["{effort: low}", "[1]"])
def test_options_must_be_a_json_object(written):
    with pytest.raises(ValidationError, match="write a JSON object"):
        settings_from({"RAPPORT_MODEL_OPTIONS": written})


async def test_an_option_of_the_wrong_type_names_its_setting(connect, model, api):
    chat = await connect(model.serve(api), RAPPORT_MODEL_OPTIONS='{"temperature": "ZEBRA"}')
    with pytest.raises(ModelError, match="RAPPORT_MODEL_OPTIONS") as raised:
        await chat.ready()
    assert "ZEBRA" not in str(raised.value)


@pytest.mark.parametrize(("api", "extra"), [("anthropic", "anthropic"), ("gemini", "google-genai")])
async def test_a_missing_extra_says_what_to_install(connect, model, monkeypatch, api, extra):
    monkeypatch.setitem(sys.modules, f"langchain_{extra.replace('-', '_')}", None)
    with pytest.raises(ModelError, match=f"pip install langchain-{extra}"):
        await (await connect(model.serve(api))).ready()


@pytest.mark.parametrize(
    ("api", "name", "setting", "ceiling"),
    [
        ("responses", "gpt-6-luna", "", 128_000),
        ("anthropic", "claude-sonnet-4-6", "", 128_000),
        ("gemini", "gemini-2.5-pro", "", 128_000),
        ("chat", "gpt-4o", "", 112_000),
        ("gemini", "gemini-3.5-live-translate-preview", "", 12_288),
        ("chat", "llama3.1:8b", "", 32_000),
        ("chat", "gpt-4o", "9000", 9_000),
    ],
)
async def test_the_ceiling_follows_the_window(connect, model, api, name, setting, ceiling):
    chat = await connect(model.serve(api, name), RAPPORT_PROMPT_TOKENS=setting)
    assert chat.prompt_tokens == ceiling
