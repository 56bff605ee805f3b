"""Every setting, from the environment or `.env`. docs/settings.md explains each."""

from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from dotenv import load_dotenv
from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from graph.budget import DEFAULT_TOKENS, SMALLEST_TOKENS
from memory.errors import RapportError
from memory.models.embedder import DEFAULT_MODEL as DEFAULT_EMBEDDER
from service.embedded.home import default_home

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


HttpUrl = Annotated[str, _url("https", "http")]
Token = Annotated[str, AfterValidator(_token)]
Names = Annotated[frozenset[str], NoDecode, BeforeValidator(_names)]
Count = Annotated[int, Field(ge=0, le=10**15)]  # 0 means no limit
Days = Annotated[float, Field(ge=0, le=100_000)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="RAPPORT_",
        env_ignore_empty=True,
        str_strip_whitespace=True,
        frozen=True,
        hide_input_in_errors=True,
    )

    database_url: str | None = Field(None, alias="DATABASE_URL")
    home: Annotated[Path, AfterValidator(Path.expanduser)] = Field(default_factory=default_home)
    secret_key: str | None = None
    pool_size: int = Field(10, ge=2, le=1000)
    concurrency: int = Field(32, ge=1, le=1000)

    api_key: Token | None = Field(None, alias="OPENAI_API_KEY")
    base_url: HttpUrl | None = Field(None, alias="OPENAI_BASE_URL")
    model: str = "gpt-4.1-mini"
    background_model: str | None = None
    model_timeout: float = Field(60, gt=0, le=3600)
    images: bool = True
    persona: str | None = None
    persona_file: Path | None = None
    tools: Names = frozenset()
    prompt_tokens: int = Field(DEFAULT_TOKENS, ge=SMALLEST_TOKENS)

    embedder: str = DEFAULT_EMBEDDER
    embedder_url: HttpUrl | None = None
    embedder_key: Token | None = None
    half_life_days: Days = 180
    retention_days: Days = 365
    grace_days: Days = 7
    time_zone: ZoneInfo = ZoneInfo("UTC")
    learned_reaction: str | None = None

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
    disabled_commands: Names = frozenset()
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

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.database_url and not self.secret_key:
            raise RapportError(f"DATABASE_URL needs RAPPORT_SECRET_KEY too. {MAKE_A_KEY}.")
        if self.secret_key and len(self.secret_key) < SHORTEST_KEY:
            raise RapportError(
                f"RAPPORT_SECRET_KEY needs at least {SHORTEST_KEY} characters. {MAKE_A_KEY}."
            )
        if self.persona and self.persona_file:
            raise RapportError("Set RAPPORT_PERSONA or RAPPORT_PERSONA_FILE, not both.")
        return self

    @property
    def has_model(self) -> bool:
        return bool(self.api_key or self.base_url) and self.model != TRYOUT

    @classmethod
    def variable(cls, field: str) -> str:
        known = cls.model_fields.get(field)
        return field if known is None else known.alias or f"RAPPORT_{field.upper()}"

    def __repr_args__(self) -> list[tuple[str, object]]:
        return []  # many are secret


def load_settings() -> Settings:
    """Read `.env` into the environment, where libraries find theirs too, and check the whole."""
    try:
        load_dotenv(".env", encoding="utf-8-sig", interpolate=False)
    except (OSError, ValueError):
        raise RapportError("Cannot read .env. Make it readable, and save it as UTF-8.") from None
    try:
        return Settings()
    except ValidationError as error:
        faults = {
            Settings.variable(str(fault["loc"][0])): _advice(fault["type"], fault["msg"])
            for fault in error.errors()
        }
        said = " ".join(f"{name} is not valid: {advice}." for name, advice in faults.items())
        raise RapportError(said) from None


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
