"""Every setting, from the environment or `.env`. docs/settings.md explains each."""

import io
import json
import os
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from dotenv.parser import parse_stream
from pydantic import AfterValidator, BeforeValidator, Field, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from rapport_bots.access.policy import OPTIONAL_COMMANDS
from rapport_graph.tools import TOOL_SECONDS
from rapport_memory.errors import RapportError
from rapport_memory.models.chat import FEWEST_PROMPT_TOKENS
from rapport_memory.models.config import Provider
from rapport_memory.models.embedder import DEFAULT_MODEL as DEFAULT_EMBEDDER
from rapport_service.embedded.home import default_home

PREFIX = "RAPPORT_"
ENV_FILE = Path(".env")
SHORTEST_KEY = 16
MAKE_A_KEY = "`openssl rand -base64 32` makes one"
TRYOUT = "local"


def _url(*schemes: str) -> AfterValidator:
    def check(url: str) -> str:
        try:
            parts = urlsplit(url)
            if parts.scheme in schemes and parts.hostname and parts.port != 0:
                return url
        except ValueError:
            pass  # its message would quote the URL
        raise ValueError(f"write a whole URL, starting with {schemes[0]}://")

    return AfterValidator(check)


def _token(token: str) -> str:
    if not (token.isascii() and token.isprintable()) or " " in token:
        raise ValueError("it holds a space or a character that no key has; copy it again")
    return token


def _names(listed: object) -> object:
    return listed.replace(",", " ").split() if isinstance(listed, str) else listed


def _optional(commands: frozenset[str]) -> frozenset[str]:
    if not commands <= OPTIONAL_COMMANDS:
        raise ValueError(f"choose among {', '.join(sorted(OPTIONAL_COMMANDS))}")
    return commands


def _json_object(written: object) -> object:
    try:
        options = json.loads(written) if isinstance(written, str) else written
    except ValueError:
        options = None
    if not isinstance(options, dict):
        raise ValueError('write a JSON object, such as {"reasoning_effort": "low"}')
    return options


HttpUrl = Annotated[str, _url("https", "http")]
Token = Annotated[str, AfterValidator(_token)]
Names = Annotated[frozenset[str], NoDecode, BeforeValidator(_names)]
Options = Annotated[dict[str, Any], NoDecode, BeforeValidator(_json_object)]
Seconds = Annotated[float, Field(gt=0, le=86_400)]
Count = Annotated[int, Field(ge=0, le=10**15)]  # 0 means no limit
Days = Annotated[float, Field(ge=0, le=100_000)]


class Settings(BaseSettings):
    """A field's variable is its alias, or else RAPPORT_ and its name in capitals."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX,
        env_ignore_empty=True,
        str_strip_whitespace=True,
        frozen=True,
        hide_input_in_errors=True,
    )

    database_url: str | None = Field(None, alias="DATABASE_URL")
    home: Annotated[Path, AfterValidator(Path.expanduser)] = Field(default_factory=default_home)
    secret_key: str | None = None
    pool_size: int = Field(7, ge=2, le=1000)  # two workers and a migration fit in Heroku's 20
    concurrency: int = Field(32, ge=1, le=1000)

    api_key: Token | None = Field(None, alias="OPENAI_API_KEY")
    base_url: HttpUrl | None = Field(None, alias="OPENAI_BASE_URL")
    anthropic_api_key: Token | None = Field(None, alias="ANTHROPIC_API_KEY")
    anthropic_base_url: HttpUrl | None = Field(None, alias="ANTHROPIC_BASE_URL")
    google_api_key: Token | None = Field(None, alias="GOOGLE_API_KEY")
    google_base_url: HttpUrl | None = Field(None, alias="GOOGLE_GEMINI_BASE_URL")
    model: str = "gpt-6-luna"
    model_options: Options = Field(default_factory=dict)
    background_model: str | None = None
    background_model_options: Options = Field(default_factory=dict)
    verbatim_facts: bool = False
    model_timeout: float = Field(60, gt=0, le=3600)
    turn_timeout: Seconds | None = None
    tool_timeout: Seconds = TOOL_SECONDS
    images: bool = True
    transcription_model: str | None = None
    transcription_url: HttpUrl | None = None
    transcription_key: Token | None = None
    persona: str | None = None
    persona_file: Path | None = None
    tools: Names = frozenset()
    mcp_file: Path | None = None
    mcp_trusted_tools: Names = frozenset()
    mcp_for_everyone: bool = False
    prompt_tokens: int | None = Field(None, ge=FEWEST_PROMPT_TOKENS)

    embedder: str = DEFAULT_EMBEDDER
    embedder_url: HttpUrl | None = None
    embedder_key: Token | None = None
    team_memory: bool = True
    half_life_days: Days = 180
    retention_days: Days = 365
    grace_days: Days = 7
    time_zone: ZoneInfo = ZoneInfo("UTC")
    learned_reaction: str | None = None
    feedback: bool = True

    slack_bot_token: Token | None = Field(None, alias="SLACK_BOT_TOKEN")
    slack_app_token: Token | None = Field(None, alias="SLACK_APP_TOKEN")
    slack_signing_secret: Token | None = Field(None, alias="SLACK_SIGNING_SECRET")
    slack_api_url: HttpUrl | None = Field(None, alias="SLACK_API_URL")
    discord_token: Token | None = Field(None, alias="DISCORD_TOKEN")
    discord_api_url: HttpUrl | None = Field(None, alias="DISCORD_API_URL")
    discord_gateway_url: Annotated[str, _url("wss", "ws")] | None = Field(
        None, alias="DISCORD_GATEWAY_URL"
    )
    discord_open_role: str | None = None
    discord_message_content: bool = True

    in_line_channels: Names = frozenset()
    no_mention_channels: Names = frozenset()
    own_words_channels: Names = frozenset()
    disabled_commands: Annotated[Names, AfterValidator(_optional)] = frozenset()
    linking: bool = False
    direct_messages: bool = True
    allow_spaces: Names = frozenset()
    allow_channels: Names = frozenset()
    allow_roles: Names = frozenset()
    allow_people: Names = frozenset()
    block_spaces: Names = frozenset()
    block_channels: Names = frozenset()
    block_roles: Names = frozenset()
    block_people: Names = frozenset()
    messages_per_minute: Count = 0
    tokens_per_day: Count = 0
    total_tokens_per_day: Count = 0

    port: int | None = Field(None, alias="PORT", ge=1, le=65535)
    host: str = "0.0.0.0"
    metrics_token: Token | None = None
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)
    ] = "info"

    @property
    def has_model(self) -> bool:
        """Whether a provider's model is configured. The try-out model does not count."""
        names_provider = self.model.startswith((f"{Provider.ANTHROPIC}:", f"{Provider.GOOGLE}:"))
        return names_provider or (bool(self.api_key or self.base_url) and self.model != TRYOUT)

    @classmethod
    def variable(cls, field: str) -> str:
        """Name the variable that sets a field. Anything but a field is returned as it is."""
        known = cls.model_fields.get(field)
        return field if known is None else known.alias or PREFIX + field.upper()

    @classmethod
    def variables(cls) -> dict[str, str]:
        """Map each variable to its field."""
        return {cls.variable(field): field for field in cls.model_fields}

    def __repr_args__(self) -> list[tuple[str, object]]:
        return []  # many are secret


def load_settings() -> Settings:
    """Read `.env` into the environment, where libraries find theirs too, and check the whole."""
    settings, faults = read_settings()
    if faults:
        raise RapportError(" ".join(faults.values()))
    return settings


def load_platform_settings(platform: str) -> Settings:
    """Load the settings, minding only one platform's faults: the rest may not be set up yet."""
    settings, faults = read_settings()
    if own := [why for name, why in faults.items() if platform.upper() in name or name == ".env"]:
        raise RapportError(" ".join(own))
    return settings


def read_settings() -> tuple[Settings, dict[str, str]]:
    """Read what can be read, and list the faults by variable. A malformed one has its default."""
    faults = _load_env_file()
    try:
        settings = Settings()
    except ValidationError as error:
        defaults = {}
        for fault in error.errors():
            key = str(fault["loc"][0])
            name = Settings.variable(key)
            faults[name] = f"{name} is not valid: {_advice(fault['type'], fault['msg'])}."
            field = Settings.model_fields[Settings.variables()[name]]
            defaults[key] = field.get_default(call_default_factory=True)
        settings = Settings(**defaults)
    return settings, faults | dict(_conflicts(settings))


def unknown_variables() -> dict[str, str]:
    """Find the RAPPORT_ variables that are no setting, each with advice."""
    known, advice = Settings.variables(), {}
    by_stem = {name.removeprefix(PREFIX): name for name in known}
    for name in sorted(map(str.upper, os.environ)):
        if name.startswith(PREFIX) and not name.startswith(f"{PREFIX}TEST_") and name not in known:
            nearest = get_close_matches(name.removeprefix(PREFIX), by_stem, n=1, cutoff=0.7)
            fix = f"Did you mean {by_stem[nearest[0]]}?" if nearest else "See docs/settings.md."
            advice[name] = f"{name} is no setting, and is ignored. {fix}"
    return advice


def _load_env_file() -> dict[str, str]:
    """Fill in what the environment lacks. The example's `NAME=` must not undo a line above it."""
    try:
        text = ENV_FILE.read_text("utf-8-sig") if ENV_FILE.is_file() else ""
        statements = list(parse_stream(io.StringIO(text)))
        for name, value, *_ in reversed(statements):
            if name and value:
                os.environ.setdefault(name, value)
    except (OSError, ValueError):
        return {".env": "Cannot read .env. Make it readable, and save it as UTF-8."}
    for name, value, (written, line), is_unreadable in statements:
        # A lone word may be the rest of a block list, and a pasted name may hide a character.
        if is_unreadable or (name and (value is None or not name.isprintable())):
            line += written.removesuffix(written.lstrip()).count("\n")
            return {".env": f"Cannot read line {line} of .env. Write NAME=value, and close quotes."}
    return {}


def _conflicts(settings: Settings) -> Iterator[tuple[str, str]]:
    key = "RAPPORT_SECRET_KEY"
    if settings.database_url and not settings.secret_key:
        yield key, f"DATABASE_URL needs {key} too. {MAKE_A_KEY}."
    if settings.secret_key and len(settings.secret_key) < SHORTEST_KEY:
        yield key, f"{key} needs at least {SHORTEST_KEY} characters. {MAKE_A_KEY}."
    if settings.transcription_url and not settings.transcription_model:
        name = "RAPPORT_TRANSCRIPTION_MODEL"
        yield name, f"RAPPORT_TRANSCRIPTION_URL needs {name} too."
    if settings.persona and settings.persona_file:
        yield "RAPPORT_PERSONA", "Set RAPPORT_PERSONA or RAPPORT_PERSONA_FILE, not both."


def _advice(kind: str, message: str) -> str:
    if kind == "zoneinfo_str":
        return "name a time zone such as Europe/Lisbon"
    if kind == "bool_parsing":
        return "write true or false"
    return (
        message.removeprefix("Value error, ")
        .replace("Input should", "it should")
        .split(", unable")[0]
    )
