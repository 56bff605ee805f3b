"""A turn's prompt, within its ceiling.

Parts get room in this order: instructions; the question with its files and quotes; the latest
exchanges; this turn's tool results; the talk before a mention; memories; the summary and the rest
of the window.

They are written in another, with what changes least first, so that providers can cache it:
instructions, summary, window, and then one message with the time, the memories and the question.
"""

import json
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from functools import partial

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage, ToolMessage

from rapport_graph.budget import MESSAGE_OVERHEAD, Budget
from rapport_graph.channel_lines import preceding_talk
from rapport_graph.documents import Content, Shown, blocks_of
from rapport_graph.excerpts import Excerpt, Passage, excerpt, share_out
from rapport_graph.file_views import FileViews
from rapport_graph.instructions import from_admins, instructions
from rapport_graph.memories import MemoryFormatter, MemorySection
from rapport_graph.quotes import enclosed, fenced, name_of, quoted, said_by
from rapport_graph.state import State, ToolResult, ToolRound, TurnState
from rapport_graph.transcript import Transcript, alternating
from rapport_graph.turn import Omission, Source, Turn
from rapport_graph.window import before_latest_exchanges
from rapport_memory.ids import MessageId
from rapport_memory.models.chat import Schema
from rapport_memory.records import Message
from rapport_memory.secrets import mask_secrets
from rapport_memory.text import count_tokens, shorten

FRAME_TOKENS = 130  # the time, the headings and the notes around the parts
LEAST_RESERVE = 130  # a few short memories, and the note that there are more
RESULT_TOKENS = 40  # the least for a tool's result: its id, and the note that it was cut
INSTRUCTIONS_SHARE = 0.5  # of the memories' room, at most
SUMMARY = "Earlier in this conversation, summarised:"
GAP = "[Earlier messages of this conversation are not shown.]"
MORE_TO_FIND = "[More memories may bear on this than are shown. search_memory finds them.]"
MORE_UNSEEN = "[More memories may bear on this than are shown.]"
RESULTS_SO_FAR = "[You called tools for this message, and can call no more. They returned:]"
EARLIER_RESULTS = "[Calls that you asked for earlier, and what came of them:]"
LAST_ROUND = "\n[You can call no more tools. Answer now, and say what is left undone.]"


@dataclass(frozen=True)
class PromptOptions:
    """What a prompt depends on, beside the turn itself."""

    persona: str
    budget: Budget
    tools: Sequence[Schema] = ()
    is_last_round: bool = False
    is_brief: bool = False  # for the try-out model
    with_images: bool = True


@dataclass(frozen=True)
class Prompt:
    messages: list[BaseMessage]
    tokens: int
    sources: list[Source]
    omissions: list[Omission]
    passages: Mapping[MessageId, Message]  # of files
    images: Set[MessageId]  # the passages whose images it holds


def build_prompt(turn: Turn, state: State, options: PromptOptions) -> Prompt:
    """Write the messages for one call to the model, and list what went in and what was cut.

    Without tools, this turn's results are written as text: many endpoints would refuse calls.
    """
    draft, budget = state["draft"], options.budget
    rounds = draft.rounds if options.tools else []
    system, admins, overhead = system_message(turn, options)
    room = budget.total - overhead - tokens_of_rounds(rounds)
    # So that a long message never crowds out everything else.
    reserve = max(room // 10, min(room // 3, LEAST_RESERVE))

    views = FileViews(draft.files, budget, with_images=options.with_images)
    asked, omissions = _question(turn, room - reserve - min(views.tokens_of_question, room // 2))
    omissions += [Omission("The admins' instructions", e.left_out) for e in admins if e.left_out]
    room -= sum(part.tokens + 1 for part in asked)
    notes = _notes(turn, min(room // 2, budget.tool_result))
    room -= sum(count_tokens(note) + 1 for note in notes)
    files = views.of_question(room - reserve)
    room -= _tokens_of(files)
    opened = views.opened_images(min(room - reserve, budget.tool_result))
    room -= _tokens_of(opened)

    earlier = [
        line
        for line in state["window"]
        if line["position"] != turn.question.position and line.get("file") not in turn.files
        if line.get("shown_with") != turn.question.id  # it is among the turn's quotes
    ]
    transcript = Transcript(turn, earlier, views, is_dated=not options.is_brief)
    room -= transcript.take(room - reserve, after=before_latest_exchanges(earlier))

    results = _results(draft, options, room - reserve // 2)
    room -= sum(result.tokens for result in results)
    views.note_results([result.text for result in results])
    omissions += _cut_readings(draft, results, options)

    talk = None if options.is_brief else turn.preceding
    before = preceding_talk(talk, turn.zone, min(budget.preceding, (room - reserve) // 2))
    room -= count_tokens(before)

    spare = room - reserve - sum(line["tokens"] + MESSAGE_OVERHEAD for line in earlier)
    usual = min(budget.memories, max(room // 2, min(room, reserve)))
    share = max(usual, min(budget.memories_for(draft.recalled.breadth), spare))
    sections = _memories(turn, draft, share - count_tokens(MORE_TO_FIND))
    if draft.recalled.has_more or any(section.is_partial for section in sections):
        sections += _more_to_find(options)
    room -= sum(section.tokens for section in sections)

    summary = shorten(quoted(state["summary"]["text"]), min(room, budget.summary))
    opening = [f"{SUMMARY} {summary}"] * bool(state["summary"]["text"])
    room -= count_tokens(summary)
    if options.tools and (listed := views.earlier()) and count_tokens(listed) < room:
        opening.append(listed)
        room -= count_tokens(listed)
    room -= transcript.take(room)
    has_gap = turn.thread.has_gap or state["summary"].get("has_gap", False)
    opening += [GAP] * (has_gap or not transcript.is_whole)

    if unseen := transcript.fetched_left_out:
        omissions.append(Omission("This thread", f"{unseen:,} of its earlier messages"))

    last: Content = [piece for each in (*files, *opened) for piece in each.content]
    last += [before] * bool(before)
    last += [*notes, _context(turn, sections, options), *(part.text for part in asked)]
    if not rounds:
        last += [result.text for result in results]
    question = HumanMessage(blocks_of(last) or "…")
    history = alternating([*map(HumanMessage, opening), *transcript.messages, question])
    exchange = _exchange(rounds, results, options) if rounds else []
    recalled = [source for section in sections for source in section.sources]
    elsewhere = [each for each in views.seen.values() if each.thread_id != turn.thread.id]
    return Prompt(
        [SystemMessage(system), *history, *exchange],
        budget.total - room,
        [*filter(None, [turn.root]), *recalled, *elsewhere],
        omissions,
        views.seen,
        views.images,
    )


def system_message(turn: Turn, options: PromptOptions) -> tuple[str, list[Excerpt], int]:
    """Return its text, the admins' part of it, and the tokens that it and the tools take."""
    admins = from_admins(turn, options.budget.total // 4)
    text = instructions(
        options.persona,
        turn,
        admins,
        options.budget,
        has_tools=bool(options.tools),
        is_brief=options.is_brief,
    )
    return text, admins, FRAME_TOKENS + count_tokens(text) + count_tokens(json.dumps(options.tools))


def tokens_of_rounds(rounds: Sequence[ToolRound]) -> int:
    """Count what cannot be cut: the model's own messages, with the reasoning that is in them."""
    tokens = 0
    for each in rounds:
        written = each.message.text + "".join(r.name + r.arguments for r in each.results)
        reported = (
            each.message.usage_metadata["output_tokens"] if each.message.usage_metadata else 0
        )
        tokens += max(count_tokens(written), reported) + MESSAGE_OVERHEAD
        tokens += RESULT_TOKENS * len(each.results)
    return tokens


def described(results: Sequence[ToolResult], tokens: int, most: int) -> str:
    """Write tool calls and their results as plain text."""
    calls = [Passage(r.text, partial(_after_call, r)) for r in results]
    text = "\n\n".join(each.text for each in share_out(calls, tokens - 2 * len(calls), most))
    return excerpt(Passage(text), tokens).text


def _after_call(result: ToolResult, text: str) -> str:
    return f"{result.name}({shorten(result.arguments, 200)}) returned:\n{text}"


def _tokens_of(files: Sequence[Shown]) -> int:
    return sum(each.tokens + 1 for each in files)


def _question(turn: Turn, tokens: int) -> tuple[list[Excerpt], list[Omission]]:
    """Fit the quotes and the question itself, in that order."""
    is_shared, question = not turn.audience.is_direct, turn.question
    quotes = list(turn.quotes)
    if root := turn.root:
        quotes.insert(0, ("you" if root.from_bot else root.speaker, mask_secrets(root.text)))
    parts = [
        *((name, Passage(f"[Not read: {quoted(name)}: {why}.]")) for name, why in turn.unread),
        *((f"The quote from {who}", Passage(text, partial(_quote, who))) for who, text in quotes),
        (
            "Your message",
            Passage(question.text, partial(said_by, question.speaker) if is_shared else str),
        ),
    ]
    passages = [passage for _, passage in parts]
    # What cannot be whole anyway leaves some room for the conversation.
    fits = sum(passage.tokens + 1 for passage in passages) <= tokens
    fitted = share_out(passages, tokens if fits else tokens * 3 // 4)
    cut = zip((name for name, _ in parts), fitted, strict=True)
    return fitted, [Omission(name, each.left_out) for name, each in cut if each.left_out]


def _notes(turn: Turn, tokens: int) -> list[str]:
    notes = [f"[{note}]" for note in turn.notes]
    if turn.results:
        notes.append(EARLIER_RESULTS + fenced(described(turn.results, tokens, tokens)))
    return notes


def _quote(speaker: str, text: str) -> str:
    return f"(Quoting {name_of(speaker)}:{enclosed(text)})"


def _results(draft: TurnState, options: PromptOptions, tokens: int) -> list[Excerpt]:
    most = options.budget.tool_result
    if options.tools or not draft.rounds:
        return share_out([Passage(result.text) for result in draft.results], tokens, most)
    text = described(draft.results, tokens - RESULT_TOKENS, most)
    return [excerpt(Passage(text, lambda text: RESULTS_SO_FAR + fenced(text)), tokens)]


def _cut_readings(
    draft: TurnState, fitted: Sequence[Excerpt], options: PromptOptions
) -> list[Omission]:
    """Name the channels that lost lines here, as several that are read in one turn may."""
    labels = {each.result: each.label for each in draft.readings}
    if not options.tools:  # the results are one text
        cut = [each for each in labels if not any(each in shown.text for shown in fitted)]
        return [Omission(f"What I read of {labels[each]}", "a part of it") for each in cut]
    return [
        Omission(f"What I read of {labels[result.text]}", shown.left_out)
        for result, shown in zip(draft.results, fitted, strict=True)
        if shown.left_out and result.text in labels
    ]


def _exchange(
    rounds: Sequence[ToolRound], fitted: Sequence[Excerpt], options: PromptOptions
) -> list[BaseMessage]:
    texts = [each.text for each in fitted]
    texts[-1] += LAST_ROUND * options.is_last_round
    messages: list[BaseMessage] = []
    for each in rounds:
        messages.append(each.message)
        messages += [ToolMessage(texts.pop(0), tool_call_id=r.call_id) for r in each.results]
    return messages


def _memories(turn: Turn, draft: TurnState, tokens: int) -> list[MemorySection]:
    """Fill the sections, each passing on what it does not use. The least important comes first."""
    memories, found = MemoryFormatter(turn), draft.recalled
    wishes = [fact for fact in found.profile if fact.slot and fact.slot.is_instruction]
    sections = [memories.instructions(wishes, int(tokens * INSTRUCTIONS_SHARE))]
    tokens -= sections[0].tokens
    for title, best_first, share in (
        ("Profile:", [fact for fact in found.profile if fact not in wishes], 1),
        ("Preferences:", found.preferences, 0.25),
        ("Facts:", found.facts, 0.5),
        ("Past messages:", found.episodes, 1),
    ):
        sections.insert(0, memories.section(title, best_first, int(tokens * share)))
        tokens -= sections[0].tokens
    return sections


def _more_to_find(options: PromptOptions) -> list[MemorySection]:
    note = MORE_TO_FIND if options.tools else MORE_UNSEEN
    return [] if options.is_brief else [MemorySection(note, count_tokens(note))]


def _context(turn: Turn, sections: Sequence[MemorySection], options: PromptOptions) -> str:
    """Write what stands before the question, under plain headings: small models copy tags."""
    recalled = [section.text for section in sections if section.text]
    if options.is_brief:
        lines = ["Background, if you need it:", *recalled, "", "Reply to this:"] * bool(recalled)
    else:
        now = turn.question.said_at.astimezone(turn.zone)
        # A zone that its owner chose may have been told in private, and names where they live.
        is_private = turn.audience.speaker.chosen_zone and not turn.audience.is_direct
        zone = "the speaker's zone" if is_private else turn.zone
        lines = [f"[It is {now:%A %Y-%m-%d %H:%M} in {zone} (UTC{now:%z}).]"]
        lines += ["Your memory of earlier chats:", *recalled] * bool(recalled)
        lines += ["", "My message now:"]
    return "\n".join(lines)
