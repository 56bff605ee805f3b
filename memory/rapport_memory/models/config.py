"""Which chat model to call, where, and with what options."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


class Provider(StrEnum):
    """Whose API a model is reached through. The values are LangChain's prefixes."""

    OPENAI = "openai"
    COMPATIBLE = "compatible"  # any other server that speaks Chat Completions
    ANTHROPIC = "anthropic"
    GOOGLE = "google_genai"

    @property
    def key_setting(self) -> str:
        return {Provider.ANTHROPIC: "ANTHROPIC_API_KEY", Provider.GOOGLE: "GOOGLE_API_KEY"}.get(
            self, "OPENAI_API_KEY"
        )

    @property
    def url_setting(self) -> str:
        return {
            Provider.ANTHROPIC: "ANTHROPIC_BASE_URL",
            Provider.GOOGLE: "GOOGLE_GEMINI_BASE_URL",
        }.get(self, "OPENAI_BASE_URL")


@dataclass(frozen=True)
class ModelConfig:
    name: str
    base_url: str | None = field(default=None, repr=False)  # None: the provider's own
    api_key: str | None = field(default=None, repr=False)
    timeout: float = 60  # seconds of silence before a call is given up
    provider: Provider = Provider.COMPATIBLE
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)
    prompt_tokens: int | None = None  # the most for one prompt; None follows the model's window
    is_small: bool = False  # the try-out model: it gets no tools, and brief instructions
