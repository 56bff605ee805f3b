"""Slack's voice clips, and the transcripts that it makes of them."""

import asyncio
import html
import re

from rapport_bots.slack import files
from rapport_bots.slack.api import Json, SlackApi

PATIENCE_SECONDS = 15
FIRST_WAIT_SECONDS = 0.25
MAX_CAPTION_BYTES = 2**20
_CUE = re.compile(r"-->.*\n((?:.+\n?)+)")  # in WebVTT, the words follow their times


def is_clip(file: Json) -> bool:
    return file.get("subtype") == "slack_audio"


def preview(file: Json) -> str:
    """Return the start of a clip's transcript, marked if there is more."""
    start = (file.get("transcription") or {}).get("preview") or {}
    text = start.get("content", "") if is_clip(file) else ""
    return f"{text} [the rest was not read]" if text and start.get("has_more") else text


async def transcript(api: SlackApi, key: str, patience: float = PATIENCE_SECONDS) -> str | None:
    """Fetch a clip's whole transcript, waiting so many seconds for one that is being made."""
    wait = FIRST_WAIT_SECONDS
    while True:
        file = (await api.files_info(file=key))["file"]
        state = file.get("transcription") or {}
        if state.get("status") != "processing" or (patience := patience - wait) < 0:
            break
        await asyncio.sleep(wait)
        wait = min(2 * wait, 2)
    if state.get("status") != "complete":
        return None
    if (start := state.get("preview")) and not start.get("has_more"):
        return start.get("content") or None
    if not file.get("vtt"):
        return None
    captions = await files.fetch(api, file["vtt"], "text/vtt", MAX_CAPTION_BYTES)
    cues = _CUE.findall(captions.decode(errors="replace").replace("\r\n", "\n"))
    return " ".join(html.unescape(re.sub(r"(?m)^- |<[^<>]*>", "", "\n".join(cues))).split()) or None
