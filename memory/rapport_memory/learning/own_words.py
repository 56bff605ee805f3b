"""Tell an author's own words from what they quote or paste."""

import re

from rapport_memory.learning.words import ANY_FIRST_PERSON, SPEECH, any_of
from rapport_memory.secrets import find_secrets

HIDDEN = "\0"  # no stored message holds it
MAX_CHARACTERS = 8_000  # learning reads no further into a message

_BLOCK = re.compile(
    r"""(?P<fence>```|~~~|\"\"\") .*? (?:(?P=fence)|\Z)
    | ^[ \t]* (?:>>>|&gt;&gt;&gt;) .*
    | ^[ \t]* (?:>|&gt;) [^\n]*
    | ^[ \t-]* (?:(?:begin\ )?forwarded\ message|original\ message|(?:from|subject):\ ) .*
    | (?<=\n) dear\ \w .*
    | \[ (?:secret|…) \]""",
    re.VERBOSE | re.DOTALL | re.MULTILINE | re.IGNORECASE,
)
_IN_MARKS = re.compile(
    r"""["“„][^"“”]{1,2000}["”“] | «[^«»]+» | 「[^「」]+」 | `[^`\n]+`
    | (?<!\w)['‘](?=\w) (?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,500} ['’](?!\w)""",
    re.VERBOSE,
)
_LEAD_IN = re.compile(r"(?:^|(?<=[.!?] ))([^\n.!?:：]{1,200})(?::(?=\s)|：)", re.MULTILINE)
_WORK_ON_TEXT = any_of(
    """translate proofread summari[sz]e rewrite reword rephrase correct edit improve polish shorten
    fix check read write reply_to respond_to"""
)
_HANDED_OVER = re.compile(
    rf"(?:{_WORK_ON_TEXT.pattern}) (?:this|these|the following)\b[^\n.?]{{0,60}}[\n.?]",
    re.IGNORECASE,
)
_GREETED_AFTER_THIS = re.compile(r"(?i)\bthis\b[^\n.!?]{0,60}[\n.!?]\s*(?=(?:hi|hello|dear)\b)")
_HABIT = any_of(r"i_(?:\w+ly_)?(?:write|edit|fix|translate)(?!.*_(?:this|these|following)\b)")
_PASTED = any_of(
    """e-?mail letter text message note_from post review transcript bio draft essay poem story
    quote lyrics sentence paragraph example template script log traduis traduce übersetze""",
    "翻译 翻訳",
)
_PRESENTED = re.compile(
    rf"here(?:['’]s| is) [^\n.?:]{{0,40}}(?:{_PASTED.pattern}|\bintro\w*)[\n.]", re.IGNORECASE
)
_SPEAKER = re.compile(r"\s*(?:\[[^\]]*\] ?)?[*@]*[^\W\d][\w.-]*(?: [A-Z][\w.-]*)?\**")
LABEL = any_of(
    """update note fyi ps also btw reminder remember context correction edit news fact me info
    background important question problem setup name city job location allerg\\w+ diet goal
    anyway ok okay so well honestly actually confession warning tip again today status sorry
    heads_up thing record reference situation stack constraints? preferences? disclosure"""
)


def own_words(text: str) -> str:
    """Put `HIDDEN` in place of each character that is quoted, pasted or secret.

    The rest stays where it was, so a span of the result is the same span of the text.
    """
    own = text[:MAX_CHARACTERS]
    if len(text) > MAX_CHARACTERS:
        own = own[:-1] + HIDDEN  # the clause that was cut may have gone on to say otherwise
    for start, end in find_secrets(own):
        own = _hide(own, start, end)
    for block in _BLOCK.finditer(own):
        own = _hide(own, *block.span())
    for marked in _IN_MARKS.finditer(own):
        if _is_speech(marked[0], own[max(0, marked.start() - 30) : marked.start()]):
            own = _hide(own, *marked.span())
    for lead_in in _LEAD_IN.finditer(own):
        own = _hide(own, lead_in.end(), _end_of_introduced(own, lead_in))
    cues = (_HANDED_OVER, _GREETED_AFTER_THIS, _PRESENTED)
    for request in [found for cue in cues for found in cue.finditer(own)]:
        if HIDDEN not in own[request.start() :]:  # or else the text in question is marked off
            own = _hide(own, request.end(), len(own))
    return own


def readable(own: str) -> str:
    """Write what is hidden as a gap."""
    return re.sub(rf"{HIDDEN}+(?:\s+{HIDDEN}+)*", "[…]", own).strip()


def _is_speech(marked: str, before: str) -> bool:
    """Tell somebody's sentence from a title or a name."""
    long_words = re.findall(r"\w{4,}", marked)
    is_title = len(long_words) > 1 and all(word.istitle() for word in long_words)
    return bool(
        (ANY_FIRST_PERSON.search(marked) and not is_title)
        or re.search(r"[.!?。！？](?!\w)", marked)
        or SPEECH.search(before)
        or before.rstrip(" ")[-1:] in ("", "\n", ":")
    )


def _end_of_introduced(own: str, lead_in: re.Match[str]) -> int:
    """Find where the text ends that a colon introduces as someone else's."""
    words, start = lead_in[1], lead_in.end()
    rest = own[start:]
    if rest.lstrip().startswith(HIDDEN):
        return start  # it is marked off already
    if (_WORK_ON_TEXT.search(words) and not _HABIT.match(words)) or _PASTED.search(words):
        return len(own)
    if SPEECH.search(words):
        gap = re.search(r"(?<=\S)[ \t]*\n\s*\n", rest)
        return start + gap.start() if gap else len(own)
    starts_line = own[lead_in.start() - 1 : lead_in.start()] in ("", "\n")
    is_label = LABEL.search(words) or ANY_FIRST_PERSON.search(words)
    if starts_line and _SPEAKER.fullmatch(words) and not is_label:
        return start + len(rest.partition("\n")[0])
    return start


def _hide(text: str, start: int, end: int) -> str:
    """Hide a span, but for its line breaks, so that a new line still starts a new sentence."""
    return text[:start] + re.sub(r"[^\n]", HIDDEN, text[start:end]) + text[end:]
