"""Cut a message into clauses, and tell those that state something from those that do not."""

import re
from dataclasses import dataclass, field

from memory.learning.own_words import HIDDEN
from memory.learning.words import QUESTION_WORD, REQUEST, SPEECH, any_of

_SENTENCE = re.compile(
    r"(?:\b(?:Mrs?|Ms|Dr|St|Prof|[A-Z])\.|[^\n.!?。！？؟]|[.!?](?=\w))+[.!?。！？؟]*"
)
_JOINT = re.compile(
    rf"""(?: [,;:](?!\d) | [，；：、—] | \s[-–]\s
    | \b(?:and|but|because|although|though|whereas|und|aber|pero|mais|и|но)\b(?!-)
    | \b(?:so|since|as|y|et|e)(?=\ (?:I|i|my|we|je|j|yo|eu|please|what|can)\b)
    | {HIDDEN}{{200,}} )""",
    re.VERBOSE,
)
_OPENER = re.compile(
    r"""(?:[\s*_•(-] | (?:oh|ok|okay|well|so|also|and|but|btw|by\ the\ way|fyi|hey|hi|please|yeah
    |(?:remember|note|keep\ in\ mind|did\ you\ know)(?:\ that)?(?=\ (?:I|my|we|our|the)\b))\b)*""",
    re.VERBOSE | re.IGNORECASE,
)
_SUBJECT = any_of("i im ive my we our")
_ASKING = any_of("can could would should will do does did is are am was were have has any")
_UNREAL = any_of(
    """if unless suppose supposing imagine pretend\\w* assum(?:e|ing) hypothetically let'?s_say
    (?<!\\w_)say role-?play act_as you_are_now wish dream(?:t|ed) in_my_(?:dream|story|novel|game)
    whether wenn falls si_(?:yo|je|j'\\w+) если""",
    "如果 假如 假设 もし 만약",
)
_TAKEN_BACK = any_of("just_kidding jk yeah_right said_no_one /s")
_STANDING = any_of("always never from_now_on going_forward in_(?:the_)?future")


@dataclass(frozen=True)
class Clause:
    """A span of a message. It is `stated` unless asked, ordered, imagined or reported."""

    start: int
    end: int
    sentence: int
    stated: bool
    text: str = field(repr=False)


def clauses_of(own: str) -> list[Clause]:
    clauses = []
    sentences = list(_SENTENCE.finditer(own))
    for number, sentence in enumerate(sentences):
        following = "".join(each[0] for each in sentences[number + 1 : number + 2])
        is_joke = _TAKEN_BACK.search(sentence[0]) or _TAKEN_BACK.match(following.strip())
        is_question = sentence[0].rstrip("!").endswith(("?", "？", "؟"))
        spans = _spans(own, *sentence.span())
        governed = bool(is_joke)  # "if", "she said" and the like reach to the sentence's end
        stated = True
        for start, end in spans:
            text = own[start:end]
            governed = governed or _governs(text)
            if _is_asked(text, is_question, is_last=end == spans[-1][1]):
                stated = False
            elif _SUBJECT.match(text) or _STANDING.search(text):
                stated = True  # any other clause goes on from the one before
            is_own = stated and not governed and HIDDEN not in text
            clauses.append(Clause(start, end, number, is_own, text))
    return clauses


def is_request(clause: str) -> bool:
    return bool(REQUEST.match(clause) and not _STANDING.search(clause))


def _spans(own: str, start: int, end: int) -> list[tuple[int, int]]:
    edges = [start, *(at for joint in _JOINT.finditer(own, start, end) for at in joint.span()), end]
    spans = []
    for left, right in zip(edges[::2], edges[1::2], strict=True):
        opener = _OPENER.match(own, left, right)
        left = opener.end() if opener else left
        if text := own[left:right].rstrip(" \t\r.!?。！？؟*_"):
            spans.append((left, left + len(text)))
    return spans


def _governs(clause: str) -> bool:
    speech = SPEECH.search(clause)
    reported = speech and not re.match(r"(?i)i\b|我", clause)
    return bool(reported or _UNREAL.search(clause))


def _is_asked(clause: str, in_question: bool, *, is_last: bool) -> bool:
    if QUESTION_WORD.match(clause) and (in_question or not clause.lower().startswith("wh")):
        return True
    asks = re.match(r"(?i)(?:can|could|would|will|do|did|are|should) (?:you|i)\b", clause)
    return bool(asks or is_request(clause) or (in_question and (is_last or _ASKING.match(clause))))
