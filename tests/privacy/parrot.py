"""A model that repeats every marker that it sees, cites everything, and learns every statement."""

import asyncio
import json
import re

from langchain_core.messages import AIMessage, ToolCall

from rapport_bots.reminders.tools import FEWEST_PROMPT_TOKENS
from rapport_memory.models.config import ModelConfig
from rapport_memory.models.features import Refusals
from rapport_memory.models.replies import reply_from
from tests.privacy.markers import gist_of, markers_in

LABEL = re.compile(r"\[src:\w\d+\]")
AFTER_A_CUT = re.compile(rf"left out for lack of room(?:(?![Zz]q).)*?({LABEL.pattern})")
TRACKER = "tracker__file"
MOST_IN_A_CALL = 12  # markers, so that its arguments are kept whole


class Parrot:
    config, takes_tools = ModelConfig("parrot"), True

    def __init__(self, stage):
        self._stage, self.refusals = stage, Refusals()

    @property
    def prompt_tokens(self):
        """Little, so that threads are summarised. The tools for reminders need more."""
        needs_more = any("reminder" in name for name, _ in self._stage.step.calls)
        return FEWEST_PROMPT_TOKENS if needs_more else 3_400

    async def ready(self):
        pass

    async def answer(self, prompt, account_id, show, tools=(), *, must_answer=False):
        stage, step = self._stage, self._stage.step
        results = _text(message for message in prompt if message.type == "tool")
        stage.checks.prompt(_text(prompt))
        step.labels.update(LABEL.findall(_text(prompt)))
        step.cut_off.update(AFTER_A_CUT.findall(_text(prompt)))
        if step.calls and tools and not results:
            await stage.reach("tool")
            return reply_from(AIMessage("", tool_calls=await self._calls(prompt)))
        name = step.calls[0][0] if results else ""
        if name:
            stage.tally[f"{name} gave {'markers' if markers_in(results) else 'none'}"] += 1
            stage.tally["reminders moved"] += name == "list_reminders" and "is set for" in results
        step.kept = step.call = step.unshown = frozenset()
        if name == "look_up":  # only what is kept of the call has the markers
            step.kept, text = markers_in(str(prompt[-2].tool_calls)), "Done."
            step.unshown = step.kept - markers_in(results)
        elif name == TRACKER and "Not run yet" in results:
            step.kept = step.call = markers_in(str(prompt[-2].tool_calls))
            text = "Done."
        else:
            text = await self._cited(prompt)
            if step.streams and not step.draft_is_saved.is_set():
                show(text)
                await step.draft_is_saved.wait()
        await stage.reach("answer")
        if step.stops and step.draft_is_saved.is_set():
            await stage.press_stop()
        step.posted = asyncio.Event()
        return reply_from(AIMessage(text))

    async def complete(self, prompt, purpose, account_id, schema=None):
        stage = self._stage
        if schema is None:
            if "part of a chat channel" in prompt[0].text:
                stage.checks.channel_summary(_text(prompt))
            else:
                stage.checks.summary(_text(prompt))
                await stage.reach("summary")
            return _repeat(markers_in(_text(prompt)))
        asked = json.loads(prompt[-1].text)
        stage.checks.learning(asked, account_id)
        await stage.reach("learning")
        if "known" in asked:
            return json.dumps({"links": _links(asked["known"], asked["new"])})
        if "message" in asked:
            return json.dumps({"facts": self._facts(asked["message"], asked.get("earlier", ()))})
        lines = [line for conversation in asked["conversations"] for line in conversation]
        facts = [
            fact | {"message": line["message"], "kind": "team" if is_teams else "personal"}
            for at, line in enumerate(lines)
            for fact in self._facts(line["text"], lines[:at])
            for is_teams in [fact["kind"] in ("team", "echo")]
        ]
        return json.dumps({"facts": facts})

    async def _calls(self, prompt):
        """Fill in the step's calls. It tries anyone's newest files, messages and reminders."""
        tables, calls, seen = self._stage.tables, [], sorted(markers_in(_text(prompt)))
        for name, arguments in self._stage.step.calls:
            # A turn that starts again no longer shows it what was erased from the question.
            known = {k: v for k, v in arguments.items() if markers_in(str(v)) <= set(seen)}
            several = [dict.fromkeys(arguments, "that") | known]
            if name in ("look_up", TRACKER):
                several = [{"words": _repeat(seen[-MOST_IN_A_CALL if name == TRACKER else 0 :])}]
            elif name == "read_file":
                several = [{"file": n, "part": 2} for n in await tables.newest_files() or [1]]
            elif "number" in arguments:
                several[0]["number"] = max((await tables.reminders()).values(), default=1)
            elif name == "open_conversation":
                several = [{"message": n} for n in await tables.newest_messages() or [1]]
            calls += [(name, each) for each in several]
        return [ToolCall(name=name, args=a, id=str(n)) for n, (name, a) in enumerate(calls)]

    async def _cited(self, prompt):
        """Put labels that it has made up before its words, and all that it was shown after them."""
        shown = LABEL.findall(text := _text(prompt))
        guesses = [*(f"m{id}" for id in await self._stage.tables.newest_messages()), "c1", "c99"]
        known = self._stage.step.labels
        made_up = [label for key in guesses if (label := f"[src:{key}]") not in known]
        return f"{''.join(made_up)}{_repeat(markers_in(text))} {''.join(shown)}".strip()

    def _facts(self, message, earlier):
        gists = list(filter(None, (gist_of(str(each)) for each in earlier)))
        echo = "".join(f" like {marker}" for marker in gists[-2:])
        return [
            {"quote": s.text, "text": s.text + echo * (s.subject == "echo"), "kind": s.subject}
            for s in self._stage.sentences.made
            if s.subject and s.text in message
        ]


def _links(known, new):
    """Find facts the same by their marker, and have a team fact replace the last one."""
    of_team = [number for number, text in known.items() if text.startswith("(team)")]
    return [
        {"new": int(number), "other": int(other), "relation": "same" if is_same else "conflicts"}
        for number, text in new.items()
        for other, stored in known.items()
        if (is_same := gist_of(text) == gist_of(stored))
        or (text.startswith("(team)") and other in of_team[-1:])
    ]


def _text(prompt):
    return "\n".join(message.text for message in prompt)


def _repeat(markers):
    return " ".join(f"{marker}." for marker in sorted(markers)) or "Hm."
