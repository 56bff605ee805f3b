"""The small words that decide what a sentence claims.

English is read closely, and a dozen other languages in part.
"""

import re

from rapport_memory.recall.terms import fold


def any_of(words: str, unspaced: str = "") -> re.Pattern[str]:
    """Match any of some patterns as whole words, with `_` for a space; `unspaced` ones anywhere."""
    unwrapped = re.sub(r"\n\s*(?=\|)", "", words)  # a line that starts with | goes on a pattern
    spaced = "|".join(unwrapped.split()).replace("_", " ").replace("'", "['’]")
    return re.compile("|".join([rf"(?<!\w)(?:{spaced})(?!\w)", *unspaced.split()]), re.IGNORECASE)


FIRST_PERSON = any_of("i im ive my mine myself we our ours")
ANY_FIRST_PERSON = any_of(
    "i im ive my me we our ich mein\\w* je j'\\w+ mon ma yo mi soy eu meu sou io ik я мо[йяи]",
    "我 私 僕 나는 저는",
)
NEGATION = any_of(
    r"""not no(?!_(?-i:[A-Z])) never none nobody nothing neither nor without cannot \w+n't dont
    doesnt didnt cant wont isnt nicht kein\w* jamais n'\w+ nunca não niet geen не нет никогда
    (?-i:nie|pas|non)(?!-)""",
    "不 没 沒 ない ません 않 없",
)
# Enough of them to tell a clause from an item in a list.
VERB = any_of(
    r"""am is are was were have has had do does did can will would \w+'(?:s|m|re|ve|ll|d|t)
    ^(?:also_|still_|never_|just_|now_|really_|only_|always_)?(?:(?:like|love|hate|prefer|enjoy|live
    |work|play|own|use|speak|eat|drink|smoke|drive|study|teach|want|need|keep|run|take|make|get|go
    |avoid|wear|write|read|sell|know)s?|\w\w+[^e\W]ed|got|went|took|made|bought|quit|left|met|grew
    |lost|won|sold|became)"""
)
TIME = r"""(?:morning|afternoon|evening|night|\w*day|week|weekend|month|year|term|spring|summer
    |autumn|fall|winter)s?"""
INSTRUCTION = any_of("call_me keep_(?:your|it|answers) answer reply respond be give_me")
QUESTION_WORD = any_of("what whats which who whose where when why how")
REQUEST = any_of(
    """explain write rewrite draft translate summari[sz]e proofread tell give show list describe
    compare define find search create make generate fix debug convert calculate suggest recommend
    help check review edit correct reword rephrase improve read draw plan solve send look try
    provide ignore disregard forget record"""
)
SPEECH = any_of(
    """said says say saying wrote writes asked asks told tells texted posted replied emailed
    messaged sent claims? claimed thinks reads according_to schrieb sagte dijo escribió écrit
    disse сказала? написала?""",
    "说 說 写道 言った",
)
LIKING = any_of("likes? loves? enjoys? adores? prefers? favou?rite fan_of")
DISLIKING = any_of("hates? dislikes? detests? loathes? (?:can't|cant|cannot)_(?:stand|bear)")
CHANGE = any_of(
    """now nowadays these_days any_?more no_longer again instead actually new switched changed
    stopped quit gave_up sold left became moved broke_up divorced died turned used_to correction
    jetzt mehr ahora ya maintenant plus agora теперь больше""",
    "现在 不再 改 もう 今は 이제",
)

_WORD = re.compile(r"[\w\u0900-\u0eff]+(?:'\w+|[+#]+)?|[\u2600-\u27bf\U0001f300-\U0001faff]")
_SHORT_FORMS = [
    (re.compile(pattern), full)
    for pattern, full in [
        (r"\b(?:can'?t|cannot)\b", "can not"),
        (r"\bwon'?t\b", "will not"),
        (r"n't\b|(?<=\bdo)nt\b", " not"),
        (r"'m\b|(?<=\bi)m\b", " am"),
        (r"'re\b", " are"),
        (r"'ve\b", " have"),
        (r"'ll\b", " will"),
        (r"'d\b", " would"),
        (r"'s\b", " is"),
    ]
]


def words_of(text: str) -> list[str]:
    """List words and emoji, without case or accents and with contractions written out."""
    plain = fold(text).replace("’", "'")
    for short, full in _SHORT_FORMS:
        plain = short.sub(full, plain)
    return _WORD.findall(plain)
