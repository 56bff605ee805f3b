"""The small words that decide what a sentence claims.

English is read closely. In other languages, a fact keeps its author's wording.
"""

import re

from memory.recall.terms import fold


def any_of(words: str, unspaced: str = "") -> re.Pattern[str]:
    """Match any of some patterns as whole words, with `_` for a space; `unspaced` ones anywhere."""
    spaced = "|".join(words.split()).replace("_", " ").replace("'", "['’]")
    return re.compile("|".join([rf"(?<!\w)(?:{spaced})(?!\w)", *unspaced.split()]), re.IGNORECASE)


FIRST_PERSON = any_of("i im ive my mine myself we our ours")
ANY_FIRST_PERSON = any_of(
    "i im ive my me we our ich mein\\w* je j'\\w+ mon ma yo mi soy eu meu sou io ik я мо[йяи]",
    "我 私 僕 나는 저는",
)
NEGATION = any_of(
    r"""not no never none nobody nothing neither nor without cannot \w+n't dont doesnt didnt cant
    wont isnt nicht kein\w* nie pas jamais n'\w+ nunca não non mai niet geen не нет никогда""",
    "不 没 沒 ない ません 않 없",
)
QUESTION_WORD = any_of("what whats which who whose where when why how")
REQUEST = any_of(
    """explain write rewrite draft translate summari[sz]e proofread tell give show list describe
    compare define find search create make generate fix debug convert calculate suggest recommend
    help check review edit correct reword rephrase improve read draw plan solve send look try"""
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

_WORD = re.compile(r"\w+(?:'\w+)?")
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
    """List a text's words, without case or accents and with contractions written out."""
    plain = fold(text).replace("’", "'")
    for short, full in _SHORT_FORMS:
        plain = short.sub(full, plain)
    return _WORD.findall(plain)
