"""Guard the profile. A slot's new value hides the old one, so a model's say-so is not enough."""

import re

from memory.learning.words import DISLIKING, LIKING, NEGATION, any_of
from memory.records import FactKind, Slot

_I = r"(?:i|we)(?:'m|'ve|'re|_am|_are|_have|m)?(?:_(?:now|just|currently|recently|still|finally))*"
_PLACE = r"(?-i:[^\W\da-z])\w*"  # capitalised, or in a script without case
_TO_ME = "(?:answer|reply|respond|speak|talk|write)"
_LANGUAGE = """(?:english|spanish|french|german|italian|portuguese|dutch|polish|russian|ukrainian
    |turkish|arabic|hebrew|hindi|bengali|urdu|chinese|mandarin|cantonese|japanese|korean|thai
    |vietnamese|indonesian|swedish|norwegian|danish|finnish|greek|czech|romanian|hungarian)"""
_LANGUAGE = "".join(_LANGUAGE.split())

# Wordings that fill a slot whatever the model says.
_CERTAIN = {
    Slot.NAME: any_of(
        rf"""^(?:please_|just_|you_can_)?call_me_{_PLACE} ^my_name(?:_is|'s) ^i_go_by_{_PLACE}
        ich_heiße me_llamo je_m'appelle mi_chiamo meu_nome_é меня_зовут""",
        "^我叫 ^我的名字 ^私の名前は",
    ),
    Slot.CITY: any_of(
        rf"""^{_I}_(?:live|living|based|reside|settled)_in_{_PLACE}
        ^{_I}_(?:moved|relocated)_(?:back_|from_\w+_)?to_(?!(?:python|linux|mac)){_PLACE}$
        ich_wohne_in ^(?:yo_|ahora_)?vivo_(?:en|a|em) j'habite ^(?:eu_)?moro_em я_живу_в""",
        "^我(?:现在)?住在 ^(?:私は)?\\w{1,8}に住んでいます",
    ),
    Slot.OCCUPATION: any_of(rf"^{_I}_work(?:ing)?_as ^my_(?:job|occupation|profession)_is"),
    Slot.LANGUAGE: any_of(
        rf"""^(?:please_)?always_{_TO_ME}(?:_to_me|_me)?_in_{_LANGUAGE}
        ^my_(?:preferred_)?language_is"""
    ),
}
# Wordings under which the model may fill a slot.
_POSSIBLE = {
    Slot.NAME: any_of(
        rf"""call(?:s)?_me(?!_(?:at|on|when|back|later|tomorrow)) ^my_(?:first_|nick)?name
        ^i_go_by ^i(?:'m|_am)_(?:called_)?{_PLACE}(?:_{_PLACE})?$ nenn_mich llámame appelle-moi""",
        "叫我 と申します と呼んで 이름은",
    ),
    Slot.CITY: any_of(
        rf"""^(?:{_I}_)?(?:live|living|based|reside|settled|been_living)_in(?!_(?:an?|my|fear)_)
        ^(?:{_I}_)?(?:just_)?(?:moved|relocated)_(?:back_|from_\w+_)?to(?!_(?:an?|the|my|another)_)
        ^my_(?:home|city)_is wohne lebe_in gezogen vivo mudé habite déménagé moro mudei abito woon
        mieszkam живу переехала?""",
        "我.{0,4}(?:住在|搬到) に住んで に引っ越し 에.?살",
    ),
    Slot.OCCUPATION: any_of(
        rf"""^(?:{_I}_)?work(?:ing)?_(?:as|at|for|in) ^my_(?:new_)?(?:job|role|title)
        ^{_I}_(?:got_|started_)(?:a_)?(?:new_)?(?:job|work\w*)_(?:as|at) for_a_living
        ^{_I}_(?:became_)?(?:an?|the)_(?:[\w-]+_){{0,3}}(?:\w+(?:er|or|ist|ian|ant|ent|ect|yst|ic)
        |nurse|chef|cook|pilot|judge|coach|vet|midwife|attorney|barista|dev|ceo|cto|lead)
        arbeite von_beruf trabajo travaille trabalho lavoro работаю""".replace("\n        |", "|"),
        "我是一?[名个位]?.{0,6}[师士生员] 工作 働いて 일해",
    ),
    Slot.LANGUAGE: any_of(
        rf"""(?:{_TO_ME}|answers|replies|prefer)(?:_\w+){{0,3}}_{_LANGUAGE}(?<!speak_english)
        my_(?:native|first)_language antworte respóndeme responde réponds отвечай""",
        "用.{1,3}[文语]回 語で(?:答え|返)",
    ),
    Slot.STYLE: any_of(
        r"""answers? repl(?:y|ies) responses? respond explanations? brief concise terse verbose
        emojis? bullets? jargon formal tone antworten respuestas réponses respostas ответы""",
        "回答 回复 返事 답변",
    ),
}
_NOT_A_JOB = any_of(
    """(?:vegetari|pescatari|christi|lesbi)an smoker drinker (?:grand)?(?:mother|father|parent)
    sister brother daughter runner beginner lover owner member gamer reader sleeper eater cyclist
    swimmer climber hiker riser diabetic alcoholic catholic atheist buddhist \\w+imist user fan
    perfectionist survivor learner supporter believer immigrant resident"""
)
_NOT_NOW = any_of("used_to until ago will would going_to want plan next for_the_(?:week|weekend)")
_CONSTRAINT = any_of(
    "allerg\\w+ intolerant vegan vegetarian avoid always never", "过敏 喜欢 讨厌 好き 嫌い"
)
_SOMEONE_ELSE = re.compile(r"(?i)(?:my|our) (?!favou?rite)\w+ (?:\w+ )?\w+s\b")


def slot_of(text: str, proposed: Slot | None = None) -> Slot | None:
    """Name the slot that a statement fills, if its wording bears that out."""
    if proposed is Slot.STYLE and _POSSIBLE[Slot.STYLE].search(text):
        return None if _SOMEONE_ELSE.match(text) and "answer" not in text else Slot.STYLE
    if NEGATION.search(text) or _NOT_NOW.search(text):
        return None
    certain = next((slot for slot, wording in _CERTAIN.items() if wording.search(text)), None)
    if certain or not proposed or not _POSSIBLE[proposed].search(text):
        return certain
    return None if proposed is Slot.OCCUPATION and _NOT_A_JOB.search(text) else proposed


def kind_of(text: str, slot: Slot | None, proposed: FactKind = FactKind.FACT) -> FactKind:
    """Tell the author's own likes, dislikes and constraints from their other facts."""
    if slot:
        return FactKind.PREFERENCE if slot in (Slot.STYLE, Slot.LANGUAGE) else FactKind.FACT
    if _SOMEONE_ELSE.match(text):
        return FactKind.FACT
    is_worded_so = LIKING.search(text) or DISLIKING.search(text) or _CONSTRAINT.search(text)
    is_preference = is_worded_so or proposed is FactKind.PREFERENCE
    return FactKind.PREFERENCE if is_preference else FactKind.FACT
