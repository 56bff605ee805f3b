"""`rapport search`: print what recall finds for a query, with its scores."""

import json
from dataclasses import replace

from rapport_bots.terminal.renderer import printable
from rapport_memory.local import kind_of
from rapport_memory.recall.results import Hit, Query
from rapport_memory.refs import AccountRef
from rapport_memory.text import clean
from rapport_service.commands.input import input_lines
from rapport_service.commands.user_options import audience_of
from rapport_service.settings import load_settings
from rapport_service.wiring import build_policy, open_core

SHOWN_CHARACTERS = 200
NOTHING = "Nothing is stored that this user may have in this room."


async def search(query: str | None, user: str, room: str, limit: int, *, as_json: bool) -> None:
    settings, person = load_settings(), AccountRef.parse(user)
    kind_of(room)
    async with open_core(settings) as core:
        memory = core.memory
        while await memory.index.catch_up():  # such as after the embedder has changed
            pass
        audience = await audience_of(memory.db, person, room)
        audience = replace(audience, team=build_policy(settings).team)

        async def show(text: str) -> None:
            asked = Query(audience, text, zone=audience.speaker.zone(settings.time_zone))
            results = list(map(_result, await memory.recall.search(asked, limit)))
            written = json.dumps({"query": text, "results": results}, ensure_ascii=False)
            print(written if as_json else "\n".join(map(_row, results)) or NOTHING, flush=True)

        if query is not None:
            return await show(clean(query))
        async for line in input_lines():
            await show(line)
        return None


def _result(hit: Hit) -> dict[str, object]:
    source, said = hit.message, hit.fact or hit.message
    return {
        "message_id": source.ref.key if source and source.ref else None,
        "kind": "fact" if hit.fact else "message",
        "text": said.text if said else "",
        "score": round(hit.score, 3),
    }


def _row(result: dict[str, object]) -> str:
    text = " ".join(str(result["text"]).split())[:SHOWN_CHARACTERS]
    return printable(f"{result['score']:7.2f}  {result['kind']:<7}  {text}")
