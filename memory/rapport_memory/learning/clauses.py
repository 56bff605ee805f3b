"""Cut a message into clauses, and tell those that state something from those that do not."""

import re
from dataclasses import dataclass, field, replace

from rapport_memory.learning.own_words import HIDDEN
from rapport_memory.learning.statements import MAX_FACT_CHARACTERS
from rapport_memory.learning.words import (
    ANY_FIRST_PERSON,
    FIRST_PERSON,
    QUESTION_WORD,
    REQUEST,
    SPEECH,
    VERB,
    any_of,
)

_SENTENCE = re.compile(
    r"(?:\b(?:Mrs?|Ms|Dr|St|Prof|[A-HJ-Z])\.|\b(?:Inc|Ltd|Corp|Co|Jr|Sr|vs|etc)\.(?= [a-z])"
    r"|[^\n.!?。！？؟]|[.!?](?=[a-z0-9]|\w\w?\.|NET))+[.!?。！？؟]*"
)
_JOINT = re.compile(
    r"""[,;] (?!\d) | :(?=\s) | [，；：、—،¿] | \s[-–]\s
    | \s(?=(?:what|where|how)\ (?:can|should|do)\ [Ii]\b)
    | \b(?:and|but|because|although|though|whereas|und|aber|pero|mais|и|но)\b(?!-)
    | \b(?:so|since(?!\ [Ii]\ was)|(?<![Aa]ct\ )as|(?:given|considering)\ that|y|et|e)
      (?=\ (?:I|i|my|we|je|j|yo|eu|please|what|can)\b)""",
    re.VERBOSE,
)
# An instruction put as a question, which is meant to last.
_POLITELY = r"""(?:can|could|would|will)\ you\ (?:please\ )?
    (?=remember\ (?:that|I)|note\ that|call\ me|always|never|keep\ your)"""
_OPENER = re.compile(
    rf"""(?: [\s*_•(-] | (?P<politely>{_POLITELY})
    | (?: oh|ok|okay|well|so|also|and|but|btw|by\ the\ way|fyi|hey|hi|please|yeah|actually
        | (?:remember|note|keep\ in\ mind)(?:\ that|(?=\ (?:I|my|we|our|the)\b)) )(?![\w-]) )*""",
    re.VERBOSE | re.IGNORECASE,
)
_GRANTING = re.compile(r"\b(?:(?:given|considering) that|since) $")
_SUBJECT = any_of("i im ive my we our")
_RELATIVE = any_of("who whose which")
_ASKING = any_of("can could would should will do does did is are am was were have has any")
_ASKS_SOMEONE = any_of(
    r"""(?:can|could|would|will|do|did|are|should|am|have)_(?:you|i|we) let's let_me
    (?:i(?:'m|_am|_was)?_|was_)(?:also_|just_)?wonder(?:ing)?"""
)
_UNREAL = any_of(
    r"""^(?:even_|only_)?if(?!_(?:it|that)_(?:helps|matters)$) ^unless suppose supposing imagine
    pretend\w* assum(?:e|ing) ^say hypothetically let'?s_say role-?play act_as you_are_now wish
    dream(?:t|ed) in_my_(?:dream|story|novel|game) wenn falls si_(?:yo|je|j'\w+) если""",
    "如果 假如 假设 もし 만약",
)
_CONDITION = any_of("if(?!_(?:it|that)_(?:helps|matters)$) unless whether")
# Verbs of speech that as often have a plain object: "My wife writes novels".
_PLAIN_USE = any_of(
    r"""(?:writes|wrote|reads|sent|posted|asked|asks|told|tells)_(?:(?:me|us)_to
    |(?!(?:me|us|that|i|my|we|our|he|she|they|it|this|you)\b)(?-i:[a-z])+)(?!.*_(?:i|my|we|that)\b)""",
    "小说 小說",
)
OWN_SOURCE = any_of(r"^(?:my|our)_\w+_(?:said|says|told_me)_(?:that_)?i_(?:have|need|should|can't)")
_TAKEN_BACK = any_of("just_kidding jk yeah_right said_no_one /s")
_STANDING = any_of(
    "always never from_now_on going_forward in_(?:the_)?future answers replies responses call_me"
)
_SETTING = any_of(
    """when while before after until since back in on at during for as last next this every
    yesterday today tomorrow sometimes maybe perhaps hopefully once someday one_day years_ago"""
)
_COMPANION = re.compile(r"(?:(?i:my|our) \w+(?: [A-Z]\w+)?|[A-Z]\w+) and ")
_OPEN_SUBJECT = re.compile(r"(?i:my|our) \w+(?: [A-Z]\w+)?(?:, (?:who|which) [^,]+)?")
_SHORT_PHRASE = re.compile(r"[^\s\u3000-\ud7af]+(?: \S+)?")


@dataclass(frozen=True)
class Clause:
    """A span of a message. It is `stated` unless asked, ordered, imagined or reported."""

    start: int
    end: int
    sentence: int
    stated: bool
    text: str = field(repr=False)


def clauses_of(own: str) -> list[Clause]:
    """Cut up a message whose quoted and pasted parts are hidden."""
    clauses: list[Clause] = []
    sentences = list(_SENTENCE.finditer(own))
    for number, sentence in enumerate(sentences):
        following = "".join(each[0] for each in sentences[number + 1 : number + 2])
        is_joke = _TAKEN_BACK.search(sentence[0]) or _TAKEN_BACK.match(following.strip())
        for piece in _pieces(own, sentence, number, bool(is_joke)):
            if clauses and _belong_together(own, clauses[-1], piece):
                first = clauses.pop()
                clauses.append(replace(first, end=piece.end, text=own[first.start : piece.end]))
            else:
                clauses.append(piece)
    return clauses


def _pieces(own: str, sentence: re.Match[str], number: int, is_joke: bool) -> list[Clause]:
    start, end = sentence.span()
    is_question = sentence[0].rstrip("!").endswith(("?", "？", "؟"))
    edges = [start, *(at for joint in _JOINT.finditer(own, start, end) for at in joint.span()), end]
    governed, stated, is_wish = is_joke, True, False
    pieces: list[Clause] = []
    for left, right in zip(edges[::2], edges[1::2], strict=True):
        if opener := _OPENER.match(own, left, right):
            left, is_question = opener.end(), is_question and not opener["politely"]
        if not (text := own[left:right].rstrip(" \t\r.!?。！？؟*_")):
            continue
        if is_wish and own[:left].rstrip().endswith(" but"):  # what follows is how things are
            governed = is_joke
        is_wish = not governed and text.lower().startswith("i wish")
        governed = governed or _governs(text)
        is_granted = _GRANTING.search(own, start, left)  # "What can I eat, given that I'm vegan?"
        is_aside = pieces and not is_question and _RELATIVE.match(text)
        if not is_aside and _is_asked(text, is_question and not is_granted, is_last=right == end):
            stated = False
        elif _SUBJECT.match(text) or _STANDING.search(text):
            stated = True  # any other piece goes on as the one before it did
        is_own = stated and not governed and HIDDEN not in text
        pieces.append(Clause(left, left + len(text), number, is_own, text))
        # A condition, or what "my doctor said", is kept whole in its own clause, and may go on.
        governed = governed or bool(_CONDITION.search(text) or OWN_SOURCE.match(text))
    return pieces


def _governs(piece: str) -> bool:
    """Say whether the rest of a sentence is imagined, or someone else's word."""
    is_own = re.match(r"(?i)i\b|我(?![的朋爸妈老])", piece) or OWN_SOURCE.match(piece)
    is_reported = SPEECH.search(_PLAIN_USE.sub("", piece)) and not is_own
    return bool(is_reported or _UNREAL.search(piece))


def _is_asked(piece: str, in_question: bool, *, is_last: bool) -> bool:
    if in_question and (is_last or _ASKING.match(piece) or QUESTION_WORD.match(piece)):
        return True
    if asking := QUESTION_WORD.match(piece):  # with no question mark
        return asking[0].lower() not in ("when", "which", "who", "whose", "where") or bool(
            _ASKING.match(piece[asking.end() :].lstrip())
        )
    return bool(
        _ASKS_SOMEONE.match(piece) or (REQUEST.match(piece) and not _STANDING.search(piece))
    )


def _belong_together(own: str, first: Clause, second: Clause) -> bool:
    """Keep a list whole, and a clause with the words that say when or of whom it holds."""
    if first.sentence != second.sentence or not (first.stated and second.stated):
        return False
    if len(first.text) > MAX_FACT_CHARACTERS:
        return False
    if _SETTING.match(first.text) and "," not in first.text:
        return first.text.lower().startswith("when") or not re.search(r"(?i)\bi\b", first.text)
    if _COMPANION.fullmatch(own, first.start, second.start) or _OPEN_SUBJECT.fullmatch(first.text):
        return True
    is_name = second.text.istitle() and " " not in second.text  # "Rust, Go and Zig"
    if ANY_FIRST_PERSON.search(second.text) or (VERB.search(second.text) and not is_name):
        return False
    is_instruction = _STANDING.search(second.text)
    is_english = FIRST_PERSON.search(first.text) and second.text.isascii()
    return not is_instruction and bool(is_english or _SHORT_PHRASE.fullmatch(second.text))
