"""Decide which profile slot a fact fills. A new value hides the old, so the wording is checked."""

import re

from rapport_memory.learning.words import DISLIKING, LIKING, NEGATION, any_of
from rapport_memory.records import FactKind, Slot

_BE = r"(?:'m|'ve|'re|_am|_are|_have|m)?(?:_(?:now|just|currently|recently|still|finally))*"
_I, _WE = f"i{_BE}", f"(?:i|we){_BE}"
_PROPER = r"(?-i:[^\W\da-z])\w*"  # capitalised, or in a script without case
_MOVED = r"(?:moved|relocated)_(?:back_|from_(?:\w+_){1,3})?to"
_ANSWER = "(?:answer|reply|respond|speak|talk|write)"
_ANSWERS = "(?:answers|replies|responses|explanations)"
_LANGUAGE = """(?:english|spanish|french|german|italian|portuguese|dutch|polish|russian|ukrainian
    |turkish|arabic|hebrew|hindi|bengali|urdu|chinese|mandarin|cantonese|japanese|korean|thai
    |vietnamese|indonesian|swedish|norwegian|danish|finnish|greek|czech|romanian|hungarian)"""
# An ending in -er tells nothing: there are as many runners and worriers as plumbers.
_JOB = r"""(?:[\w-]+_){0,3}(?:\w+(?:ologist|ician|ographer|apist|ntist|macist|yst|smith)
    |\w+(?:er|or|ist|ant)(?=_(?:at|for|by)_)|engineer|developer|programmer|designer|manager|teacher
    |lecturer|journalist|professor|researcher|student|doctor|surgeon|nurse|midwife|paramedic
    |vet|veterinarian|lawyer|solicitor|attorney|judge|accountant|consultant|assistant
    |director|officer|administrator
    |architect|editor|translator|librarian|recruiter|chef|baker|barista|farmer|plumber|carpenter
    |welder|mechanic|firefighter|pilot|worker|(?:bus|truck|taxi|train)_driver|hygienist|dev|lead
    |(?-i:[A-Z]{2,4}))"""
_LENGTH = r"(?:short|shorter|brief|concise|terse|long|longer|detailed|thorough|verbose)"

# Wordings that fill a slot whatever the model says.
_CERTAIN = {
    Slot.NAME: any_of(
        rf"""^(?:please_|just_|you_can_)?call_me_{_PROPER} ^my_name(?:_is|'s)_{_PROPER}
        ^i_go_by_{_PROPER} ^ich_heiße ^me_llamo ^je_m'appelle ^mi_chiamo ^meu_nome_é ^меня_зовут""",
        "^我叫 ^我的名字[是叫] ^私の名前は",
    ),
    Slot.CITY: any_of(
        rf"""^{_WE}_(?:live|living)_in_{_PROPER} ^{_I}_(?:based|reside)_in_{_PROPER}
        ^{_I}_{_MOVED}_{_PROPER} ^ich_wohne_in ^(?:yo_|ahora_)?vivo_(?:en|a|em)_{_PROPER}
        ^j'habite_à ^(?:eu_)?moro_(?:em|n[oa])_{_PROPER} ^я_живу_в_{_PROPER}""",
        r"^我(?:现在)?住在 ^私は\w{1,8}に住んでいます",
    ),
    Slot.OCCUPATION: any_of(rf"^{_I}_work(?:ing)?_as_an? ^my_(?:occupation|profession)_is"),
    Slot.LANGUAGE: any_of(
        rf"""^(?:please_)?always_{_ANSWER}(?:_to_me|_me)?_in_{_LANGUAGE}
        ^my_preferred_language_is_{_LANGUAGE}"""
    ),
    Slot.STYLE: any_of(
        rf"""^(?:please_)?(?:always_)?keep_(?:your_)?{_ANSWERS}_{_LENGTH}
        ^(?:i_(?:prefer|like|want)|give_me)_{_LENGTH}_{_ANSWERS}"""
    ),
}
# Wordings under which the model may fill a slot.
_POSSIBLE = {
    Slot.NAME: any_of(
        rf"""calls?_me_\w+ ^my_(?:first_|nick)?name ^i_go_by
        ^i(?:'m|_am)_(?:called_)?{_PROPER}(?:_{_PROPER})?$ nenn_mich llámame appelle-moi""",
        "叫我 と申します と呼んで 이름은",
    ),
    Slot.CITY: any_of(
        rf"""^(?:{_WE}_)?(?:live|living|based|reside|settled|been_living)_in
        ^(?:(?:last|this|in)_\w+,?_|now_)(?:{_WE})_(?:{_MOVED}|live_in)
        ^i(?:'ve|_have)_lived_in_.*since
        ^(?:{_WE}_)?(?:just_)?{_MOVED} ^my_(?:home|city)_is bin_nach_\w+_gezogen
        (?:wohne|lebe|vivo|mudé|j'habite|déménagé|moro|mudei|abito|woon|mieszkam|живу|переехала?
        |bor)_(?:in|en|em|n[oa]|para|[aàwвi])_{_PROPER}""",
        r"我(?:已经|刚)?搬到 ^[^\sはが]+に住んで ^[^\sはが]+に引っ越し 저는.{1,12}에.?살",
    ),
    Slot.OCCUPATION: any_of(
        rf"""^(?:{_I}_)?work(?:ing)?_(?:as|at|for) ^my_(?:new_)?(?:job|role|title)_is
        ^(?:{_I}_|just_)?(?:got|started)_(?:a_)?(?:new_)?(?:job|work\w*)_(?:as|at) ^i_.*for_a_living
        ^i(?:'m|m|_am|_became)(?:_now|_currently)?_(?:an?|the)_{_JOB}(?=$|,|_(?:at|in|for|now|by|with))
        arbeite_als bin_\w+_von_beruf trabajo_como travaille_comme trabalho_como lavoro_come
        werk_als работаю_\w+[ое]м""",
        r"我是一?[名个位]?.{0,6}[师士生员] 我在.{1,12}工作 ^[^\sはが]+として働いて",
    ),
    Slot.LANGUAGE: any_of(
        rf"""(?:^(?:please_|always_|only_)*{_ANSWER}|answers|replies)(?:_\w+){{0,3}}_{_LANGUAGE}
        ^i_prefer_(?:to_{_ANSWER}_)?(?:in_)?{_LANGUAGE}$
        ^my_(?:native|first)_language antworte respóndeme réponds-moi отвечай""",
        "用.{1,3}[文语]回 語で(?:答え|返)",
    ),
    Slot.STYLE: any_of(
        rf"""^(?:i_(?:prefer|like|want|hate|don't_like)|keep|give|make|no)_(?:\w+,?_){{0,3}}{_ANSWERS}
        ^(?:always|never)_{_ANSWER} (?:no|use|without|avoid)_(?:emojis?|jargon)
        ^(?:always_)?(?:be|keep_it)_(?:more_|less_)?(?:{_LENGTH}|\w*formal|casual|blunt|direct)
        (?:prefer|always|never)_(?:\w+_){{0,3}}bullet_points (?:kurze|knappe)_antworten
        respuestas_(?:cortas|breves) réponses_(?:courtes|brèves) respostas_curtas
        короткие_ответы""",
        "简[短洁].{0,3}回[答复] 回[答复].{0,3}简[短洁] 返事は短 답변은.?짧",
    ),
}
# What follows those wordings without being a name, a place or a job.
_RULED_OUT = {
    Slot.NAME: any_of(
        rf"""me_(?:at|on|in|an?|when|if|back|later|now|asap|crazy|old\S*|to\w+w|\w+day|every\w*)
        (?:i'm|am)_(?:{_LANGUAGE}|\w+(?:ican|adian|alian|ilian|ish|ese)|indian|catholic|vegan|ok
        |muslim|hindu|sikh|swiss|deaf)$"""
    ),
    Slot.CITY: any_of(
        """(?:in|to)_(?:an?|my|another|fear|hope|python|rust|linux|mac\\w*|windows|android|slack)
        to_the"""
    ),
    Slot.OCCUPATION: any_of(
        r"""(?:vegetari|pescatari|christi|lesbi)an smoker drinker (?:grand)?(?:mother|father|parent)
        sister brother daughter runner beginner lover member gamer reader sleeper eater cyclist
        swimmer climber hiker riser diabetic alcoholic catholic atheist buddhist \w+imist user fan
        perfectionist survivor learner supporter believer immigrant at_(?:home|night|\d+)
        (?:dog|cat|home|car|pet)_owner an?_(?:bit|little|lot)"""
    ),
}
_NOT_NOW = any_of(
    r"""if used_to until (?-i:will) would might going_to next when_i_was as_a_(?:child|kid|teen\w*)
    for_\w+_(?:week|weekend|day|night)s?(?!_now)"""
)
_A_MOVE = any_of(_MOVED)  # as often to a tool or a team as to a town
# Said beside "I'm a nurse", it must not take that statement's place.
_ONLY_EMPLOYER = re.compile(
    rf"{any_of(f'^(?:{_I}_)?work(?:ing)?_(?:at|for)').pattern}(?!.* as )", re.I
)
_ASPECTS = [
    any_of(rf"{_LENGTH} detail\w* to_the_point"),
    any_of(r"\w*formal\w* casual\w* friendly blunt polite tone"),
    any_of("bullets? lists? prose paragraphs? tables?"),
    any_of("emojis?"),
]
_CONSTRAINT = any_of(
    r"allerg\w+ intolerant vegan vegetarian avoid (?:lik|lov|hat)ed ^(?:i_)?(?:always|never)",
    "过敏 喜欢 讨厌 好き 嫌い",
)
_SOMEONE_ELSE = re.compile(
    r"(?i:my|our) (?!favou?rite|preferred)[\w'’]+,? (?:\w+ ){0,2}\w+(?:s|ed)\b"
)


def slot_of(text: str, proposed: Slot | None = None, *, trusted: bool = False) -> Slot | None:
    """Name the slot that a statement fills, if its wording or a trusted model bears that out."""
    slot = _by_wording(text, proposed)
    if trusted:
        slot = proposed if slot is Slot.CITY else slot or proposed  # "I live in Vim"
    if slot is None or _ONLY_EMPLOYER.match(text):
        return None
    if slot is Slot.STYLE:
        return None if _SOMEONE_ELSE.match(text) else slot
    main = text.partition(",")[0]  # "Call me Sam, not Samuel"
    return None if NEGATION.search(main) or _NOT_NOW.search(text) else slot


def is_doubtful(text: str) -> bool:
    """Say whether it takes knowing the world to tell a statement's slot."""
    return bool(_A_MOVE.search(text))


def _by_wording(text: str, proposed: Slot | None) -> Slot | None:
    slot = next((slot for slot, wording in _CERTAIN.items() if wording.search(text)), None)
    if not slot and proposed and _POSSIBLE[proposed].search(text):
        slot = proposed
    return None if slot in _RULED_OUT and _RULED_OUT[slot].search(text) else slot


def are_rivals(slot: Slot, one: str, other: str) -> bool:
    """Say whether only one of two values can hold. Short answers and no emojis both can."""
    return slot is not Slot.STYLE or any(a.search(one) and a.search(other) for a in _ASPECTS)


def kind_of(text: str, slot: Slot | None, proposed: FactKind = FactKind.FACT) -> FactKind:
    """Tell the author's own likes, dislikes and constraints from their other facts."""
    if slot:
        return FactKind.PREFERENCE if slot in (Slot.STYLE, Slot.LANGUAGE) else FactKind.FACT
    if _SOMEONE_ELSE.match(text):
        return FactKind.FACT
    is_worded_so = LIKING.search(text) or DISLIKING.search(text) or _CONSTRAINT.search(text)
    is_preference = is_worded_so or proposed == FactKind.PREFERENCE
    return FactKind.PREFERENCE if is_preference else FactKind.FACT
