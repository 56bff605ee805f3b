"""Getting one usable reply out of the model, whatever its endpoint objects to."""

import asyncio
import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from rapport_graph.budget import Budget
from rapport_graph.prompt import Prompt, PromptOptions, build_prompt, tokens_of_rounds
from rapport_graph.state import State
from rapport_graph.turn import Sources, Turn
from rapport_memory.ids import MessageId
from rapport_memory.models.chat import FEWEST_PROMPT_TOKENS, ChatModel
from rapport_memory.models.errors import (
    ModelError,
    ModelUnavailable,
    PromptTooLong,
    RequestRefused,
    ToolCallFailed,
)
from rapport_memory.models.features import Feature
from rapport_memory.models.replies import ModelReply
from rapport_memory.text import count_tokens

log = logging.getLogger(__name__)

BACKOFF_SECONDS = (1.0, 2.0, 4.0)
LONGEST_WAIT_SECONDS = 90  # told to wait longer, it is kinder to say so now
SMALL_PROMPT_TOKENS = 4_000  # what nearly any model takes
NO_TOOLS = (
    "The model refuses tools. It still gets recalled memories, but cannot search for more, propose "
    "forgetting or use RAPPORT_TOOLS. Choose a RAPPORT_MODEL that takes them."
)
NO_MORE_TOOLS = (
    "The endpoint refused the request that followed a tool call, so that turn ended without tools. "
    "`rapport doctor` checks this."
)


@dataclass(frozen=True)
class Response:
    reply: ModelReply
    prompt: Prompt
    had_tools: bool


async def ask(
    chat: ChatModel,
    turn: Turn,
    state: State,
    options: PromptOptions,
    show: Callable[[str | Sources], None],
    backoff: Sequence[float],
) -> Response:
    """Return text, or tool calls where `options` allows them. Raise `ModelError` if neither comes.

    An outage is waited out, a prompt that is too long is made smaller, and a request that goes
    wrong with images or tools is made without them. `show` gets each prompt's sources, and
    then the answer so far.
    """
    draft, asked, ceiling = state["draft"], options, options.budget.total
    waits, bad_replies, were_tools_refused = list(backoff), 0, False
    first_images: set[MessageId] | None = None
    while True:
        if tokens_of_rounds(draft.rounds) > options.budget.total // 3:
            options = replace(
                options, tools=()
            )  # the model's own calls would crowd out the question
        if not options.tools:
            await draft.files.match_question()
        prompt = build_prompt(turn, state, options)
        seen = [*prompt.sources, *draft.sources, *draft.files.from_elsewhere]
        if turn.check:
            await turn.check(seen, draft.readings)
        turn.citations.note(prompt.messages)
        show(Sources(seen, draft.readings))
        first_images = set(prompt.images) if first_images is None else first_images
        # Without tools the model does not see what it wrote beside its calls, and starts over.
        before = draft.text if options.tools else ""
        try:
            reply = await chat.answer(
                prompt.messages,
                turn.audience.speaker.id,
                partial(_show_after, before, show),
                options.tools,
                must_answer=options.is_last_round,
            )
        except ModelUnavailable as error:
            if not waits or error.retry_after > LONGEST_WAIT_SECONDS:
                raise
            log.info("Asking the model again. %s", error)
            await asyncio.sleep(max(waits.pop(0), error.retry_after))
        except PromptTooLong:
            if (tried := min(prompt.tokens, options.budget.total)) > FEWEST_PROMPT_TOKENS:
                smaller = Budget(max(FEWEST_PROMPT_TOKENS, tried * 2 // 3))
                # Many tools can be too long by themselves. The next turn is offered fewer.
                room = max(SMALL_PROMPT_TOKENS, smaller.total * 2 // 3)
                tools = options.tools if count_tokens(json.dumps(options.tools)) <= room else ()
                options = replace(options, budget=smaller, tools=tools)
            elif prompt.images:
                options = replace(asked, with_images=False)
            else:
                raise
        except RequestRefused:
            if prompt.images:
                options = replace(options, with_images=False)
            elif options.tools:
                options, were_tools_refused = replace(options, tools=(), with_images=True), True
            elif min(prompt.tokens, options.budget.total) > SMALL_PROMPT_TOKENS:
                # Some servers say that a prompt is too long in words that nobody could list.
                options = replace(asked, budget=Budget(SMALL_PROMPT_TOKENS))
                were_tools_refused = False
            else:
                raise
        except ToolCallFailed as error:
            if (bad_replies := bad_replies + 1) > 2:
                raise
            log.info("Asking the model again. %s", error)
            options = options if bad_replies == 1 else replace(options, tools=())
        else:
            may_call = bool(options.tools) and not options.is_last_round
            if reply.text or (reply.calls_tools and may_call):
                break
            if bad_replies and not options.tools:
                raise ModelError("The model's answer was empty twice. Check RAPPORT_MODEL.")
            # Often a tool call that was not allowed, so offer none.
            options, bad_replies = replace(options, tools=()), bad_replies + 1

    # A smaller prompt may also have fewer images, but nothing was wrong with those.
    if first_images and not options.with_images:
        await draft.files.refuse(first_images)
    elif options.budget.total < ceiling and asked.with_images == options.with_images:
        chat.lower_prompt_tokens(options.budget.total)
    if were_tools_refused:
        log.warning(NO_MORE_TOOLS if draft.rounds else NO_TOOLS)
    if not draft.rounds and (were_tools_refused or options.tools):
        chat.refusals.record(Feature.TOOLS, is_refused=were_tools_refused)
    return Response(replace(reply, text=_joined(before, reply.text)), prompt, bool(options.tools))


def _show_after(before: str, show: Callable[[str], None], text: str) -> None:
    show(_joined(before, text))


def _joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
