"""Speech to text, at an endpoint that has OpenAI's transcription API."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

import aiohttp
from yarl import URL

from rapport_memory.ids import AccountId
from rapport_memory.models.errors import ModelError, ModelUnavailable
from rapport_memory.models.meter import Meter, TokenUsage
from rapport_memory.text import count_tokens

MAX_BYTES = 25_000_000  # OpenAI's limit
TOKENS_A_SECOND = 10  # for the limits, where an endpoint counts in seconds
RETRY_SECONDS = 1

# Endpoints go by a file's extension. Slack labels some of its audio as video.
_EXTENSIONS = {"mp4": "m4a", "x-m4a": "m4a", "mpeg": "mp3", "x-wav": "wav", "opus": "ogg"}


@dataclass(frozen=True)
class Transcriber:
    model: str
    base_url: str = field(repr=False)
    api_key: str | None = field(repr=False)
    timeout: float
    meter: Meter

    async def transcribe(self, audio: bytes, media_type: str, account_id: AccountId) -> str:
        """Return the words, and count them towards someone's tokens. Raise `ModelError`."""
        try:
            text, usage = await self._post(audio, media_type)
        except ModelUnavailable:
            await asyncio.sleep(RETRY_SECONDS)
            text, usage = await self._post(audio, media_type)
        await self.meter(account_id, "transcribe", usage)
        return text

    async def _post(self, audio: bytes, media_type: str) -> tuple[str, TokenUsage]:
        kind = media_type.partition(";")[0].partition("/")[2]
        form = aiohttp.FormData({"model": self.model})
        form.add_field("file", audio, filename=f"voice.{_EXTENSIONS.get(kind, kind)}")
        base = URL(self.base_url)
        url = (base / "audio/transcriptions").with_query(base.query)
        headers = {"Authorization": f"Bearer {self.api_key}"} if self.api_key else {}
        timeout = aiohttp.ClientTimeout(total=self.timeout)
        try:
            async with (
                aiohttp.ClientSession(timeout=timeout, trust_env=True) as session,
                session.post(url, data=form, headers=headers, allow_redirects=False) as response,
            ):
                if response.status != 200:  # the body may repeat the key, so it is not passed on
                    is_busy = response.status == 429 or response.status >= 500
                    raise (ModelUnavailable if is_busy else ModelError)(
                        f"The transcription endpoint answered {response.status}. Check its key, "
                        "its quota and RAPPORT_TRANSCRIPTION_MODEL."
                    )
                answer = await response.json(content_type=None)
            return answer["text"].strip(), _usage(answer)
        except (aiohttp.ClientError, TimeoutError):
            raise ModelUnavailable("The transcription endpoint did not answer.") from None
        except (AttributeError, KeyError, TypeError, ValueError):
            raise ModelError(
                "The transcription endpoint sent no text. Check that its URL names an "
                "OpenAI-compatible API."
            ) from None


def _usage(answer: dict[str, Any]) -> TokenUsage:
    used, written = answer.get("usage") or {}, count_tokens(answer["text"])
    heard = used.get("input_tokens") or TOKENS_A_SECOND * (used.get("seconds") or 0)
    return TokenUsage(int(heard or written), int(used.get("output_tokens") or written))
