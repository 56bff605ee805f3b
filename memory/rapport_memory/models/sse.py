"""Server-sent events as compatible servers write them, which OpenAI's SDK reads too strictly."""

from collections.abc import AsyncIterator

from openai._streaming import ServerSentEvent, SSEDecoder


class LenientDecoder(SSEDecoder):
    """Reads a last event that has no blank line after it, and skips events without data.

    Once a server has sent an `id`, the SDK would take each keep-alive comment for such an event.
    """

    async def aiter_bytes(self, iterator: AsyncIterator[bytes]) -> AsyncIterator[ServerSentEvent]:
        async for event in super().aiter_bytes(_with_blank_line(iterator)):
            if event.data:
                yield event


async def _with_blank_line(body: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    async for piece in body:
        yield piece
    yield b"\n\n"
