"""The filter for weak models, which propose nearly every clause under any label.

It keeps only plain English statements in the first person, word for word. It would rather miss a
fact than store a false one, since the message itself can still be recalled.
"""

import re
from collections.abc import Iterator, Sequence

from rapport_memory.ids import AccountId
from rapport_memory.learning.extraction import proposals_in
from rapport_memory.learning.own_words import HIDDEN, OwnWords, Span
from rapport_memory.learning.statements import Proposal
from rapport_memory.learning.structured import ask, object_of
from rapport_memory.models.chat import ChatModel

INSTRUCTIONS = """\
Copy each part of the message that tells something about its author.
{"message": "Hello, I am Jo and I hate mud. Any tips?"} gives \
{"facts": [{"quote": "I am Jo"}, {"quote": "I hate mud"}]}"""

_FACTS = {"type": "array", "items": object_of(quote={"type": "string"}), "maxItems": 12}
SCHEMA = {"title": "facts"} | object_of(facts=_FACTS)

_SENTENCE = re.compile(r"(?:[^\n.!?]|[.!?](?=\w))+[.!?]*")
_JOINT = re.compile(r"(?i)(?:[,;]|,? (?:and|but|so)) (?=(?:i|my|we|our)\b)")
_GREETING = re.compile(r"(?i)\s*(?:hi|hello|hey)\b[\w ]{0,12}[,!.]*\s*")
_STATEMENT = re.compile(r"(?i)(?:i|i'm|my|we|our|call me|always|never|from now on)\b\S* \S")
# Signs that "I" is someone else or is not meant, in the message or earlier in its thread.
_BORROWED = re.compile(
    r"""(?ix) \b(?: role.?play\w* | pretend\w* | imagine | suppose | hypothetical\w* | act\ as
    | let's | character | story | poem | translat\w+ | proofread | rewrite | draft | wrote | said
    | says | sent | forwarded | kidding | joking | lol )\b | ["“”] | \w:(?:\s|$)"""
)
# Signs of a remark on the conversation, or of something that does not stand alone.
_PASSING = re.compile(
    r"""(?ix) \b(?: you\w* | it | this | that | them | there | if | would | could | might | think
    | guess | meant? | see | need | want | wonder\w* | wish | try\w* | question | today | tomorrow
    | until )\b | '(?:ll|d)\b"""
)
_PROPER = r"(?-i:[A-Z])\w+"
_LABELS = {
    "name": rf"(?:my name(?: is|'s)|(?:please )?call me|i go by) {_PROPER}",
    "city": rf"i(?: live in| (?:just )?moved to|(?:'m| am) (?:based|living) in) {_PROPER}",
    "occupation": r"i work as an? |my (?:occupation|profession) is ",
    "language": r"always (?:answer|reply) in \w+(?:ish|ch|an|ese|ic)\W*$",
    "instruction": r"always|never|from now on|i (?:prefer|like|want) \w+ (?:answers|replies)",
    "preference": r"i (?:\w+ )?(?:like|love|hate|prefer)\b|i(?:'m| am) (?:allergic|veg)",
}
_INTRODUCTION = re.compile(rf"(?i)i(?:'m| am) {_PROPER}(?: {_PROPER})?(?:,|$)")


async def extract_verbatim(
    chat: ChatModel, account_id: AccountId, own: OwnWords, message: str, earlier: Sequence[str] = ()
) -> list[Proposal]:
    """Propose the plain statements that the model points at in `message`, which is from `own`.

    `earlier` holds what people said before it, which the model does not see.
    """
    if any(map(_BORROWED.search, [own.text, *earlier])) or not (clauses := list(_clauses(own))):
        return []
    answer = await ask(chat, account_id, INSTRUCTIONS, {"message": message}, SCHEMA)
    quoted = [span for each in proposals_in(answer) if (span := own.find(each.quote))]
    return [
        Proposal("", own.text[start:end], _label(own.text, start, end))
        for start, end in clauses
        if any(first < end and start < last for first, last in quoted)
    ]


def label_by_wording(text: str) -> str:
    """Label a typed fact where no model does. Only one plain statement can fill the profile."""
    label = _label(text, 0, len(text))
    if label == "instruction" and not re.search(r"(?i)\b(?:answer|repl[iy])", text):
        return "preference"  # "Never eats meat"
    is_single = len(_SENTENCE.findall(text)) == 1 and not _JOINT.search(text)
    if label == "preference" or (is_single and not re.search(r"(?i)\?|\b(?:if|until)\b", text)):
        return label
    return "fact"


def _clauses(own: OwnWords) -> Iterator[Span]:
    text = own.text.replace("’", "'")
    for sentence in _SENTENCE.finditer(text):
        if "?" in sentence[0] or HIDDEN in sentence[0] or re.search(r"(?i)\bif\b", sentence[0]):
            continue
        joints = (at for joint in _JOINT.finditer(text, *sentence.span()) for at in joint.span())
        cuts = [sentence.start(), *joints, sentence.end()]
        for start, end in zip(cuts[::2], cuts[1::2], strict=True):
            clause = text[start:end].strip(" .!")
            if _STATEMENT.match(clause) and not _PASSING.search(clause):
                yield (at := text.index(clause, start)), at + len(clause)


def _label(text: str, start: int, end: int) -> str:
    clause = text[start:end].replace("’", "'")
    if _INTRODUCTION.match(clause) and _GREETING.fullmatch(text, 0, start):
        return "name"
    return next((name for name, form in _LABELS.items() if re.match(form, clause, re.I)), "fact")
