from datetime import UTC, datetime
from itertools import pairwise

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from rapport_bots.discord.markdown import discord_parts
from rapport_bots.slack.markdown import slack_parts
from rapport_bots.turns.citations import CitationWriter
from rapport_bots.turns.labels import REMOVED
from rapport_graph.citations import Citations
from rapport_memory.records import Citation
from rapport_memory.refs import AccountRef, MessageRef, Platform, RoomRef, SpaceRef, ThreadRef

ENG = RoomRef(SpaceRef(Platform.SLACK, "T"), "C1")
URL = "https://acme.slack.com/archives/C1/p1"
ADA, BEN = f" ([Ada in #eng, 4 May 2025]({URL}))", " (Ben in #eng, 4 May 2025)"
GIVEN, MADE_UP = "https://discord.com/channels/1/2/34", "https://discord.com/channels/1/2/3"


class Links:
    def link(self, thread, message):
        return URL


def cited(speaker, room=ENG, message=MessageRef("C1", "1"), file=""):  # noqa: B008
    day = datetime(2025, 5, 4, tzinfo=UTC)
    return Citation(speaker, "eng", day, ThreadRef(room, "C1"), message, file)


def offering(*sources):
    offered = Citations(is_on=True)
    offered.note([HumanMessage(GIVEN + "".join(map(offered.add, sources)))])
    return offered


WRITER = CitationWriter(None, {Platform.SLACK: Links()}, ENG, UTC)
OFFERED = offering(cited("Ada"), cited("Ben", message=None))


async def shown(written, offered=OFFERED):
    return await WRITER.final(*WRITER.split(written, offered))


@pytest.mark.parametrize(
    ("written", "seen"),
    [
        ("Tuesdays [src:c1].", f"Tuesdays{ADA}."),
        ("Yes ([src:c1]), no[src:c2]", f"Yes{ADA}, no{BEN}"),
        ("Yes [src:c1, src:c2]. Yes [src: c1]", f"Yes{ADA}{BEN}. Yes"),
        ("- a [src:c1], [src:c2]\n- b [src:c1]", f"- a{ADA}{BEN}\n- b{ADA}"),
        ("Guessed [src:c3] [src:m1] [src:…].", "Guessed."),
        ("Cut short [src:c1", "Cut short"),
        ("Cut short [src:c1\n\n*Cut short: too long.*", "Cut short\n\n*Cut short: too long.*"),
        ("a[1], [2], [#3], [ref: 4], [^5], [src](x) and [c1]", None),
        ("`[src:c1]`\n```\nx [src:c1]\n```\n\n    [src:c1]", None),
        (f"See {GIVEN}, [it]({GIVEN}) or `{MADE_UP}`.", None),
        (f"See {MADE_UP}, <{URL}?cid=C1>.", f"See {REMOVED}, {REMOVED}."),
        (f"See [**her** words]({MADE_UP}) [src:c2].", f"See **her** words{BEN}."),
        (f"[{URL}]({URL})", REMOVED),
        ("[it](https://discord&#46;com/channels/1/2/3)", "it"),
        ("[docs](https://api.slack.com/methods)", None),
    ],
)
async def test_valid_labels_become_links_and_nothing_else_does(written, seen):
    assert await shown(written) == (seen or written)


async def test_a_stream_shows_no_half_label_or_made_up_link_and_only_grows():
    written = f"On Tuesdays [src:c1]. Or a[1] ([src:c2]), at {MADE_UP} now."
    steps = [await WRITER.interim(OFFERED, written[:end]) for end in range(len(written) + 1)]
    assert not any("[s" in step or "discord" in step for step in steps)
    whole = [step for step in steps if not step.endswith((" h", " ht", " htt"))]
    assert all(later.startswith(earlier) for earlier, later in pairwise(whole))
    assert steps[-1] == await shown(written)


async def test_what_no_prompt_had_room_for_or_the_model_wrote_itself_is_not_linked():
    offered = offering()
    label = offered.add(cited("Ada"))
    call = {"name": "tool", "args": {}, "id": "1"}
    offered.note([AIMessage(f"{label} {MADE_UP}", tool_calls=[call])])
    assert await shown(f"Yes{label} {MADE_UP}", offered) == f"Yes {REMOVED}"


async def test_a_dm_is_not_cited_in_a_channel():
    direct = RoomRef.direct(AccountRef.parse("slack:T:ada"))
    assert await shown("Yes [src:c1].", offering(cited("Ada", direct))) == "Yes."


async def test_a_hostile_name_stays_inside_its_link_in_every_part():
    offered = offering(cited("@everyone](https://evil.example)", file="<!channel> *a*|`b`.pdf"))
    text = await shown("Some words [src:c1].\n" * 120, offered)
    for parts, link, ping in (
        (discord_parts(text), f"](<{URL}>)", "@everyone"),
        (slack_parts(text), f"]({URL})", "<!channel"),
    ):
        assert len(parts) > 1 and "".join(parts).count(link) >= 120
        for part in parts:
            assert "@everyone" not in part and ping not in part
            assert "](https://evil" not in part.replace("\\](", "")
