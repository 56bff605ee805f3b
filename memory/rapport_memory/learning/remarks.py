"""Tell a lasting fact from a remark, for a model that proposes both.

A fact has to show three things: it is about its author, or is news with a name or a date; it is
not about the conversation; and something is left when grammar and talk are taken out.
"""

import re

from rapport_memory.learning.languages import languages_of
from rapport_memory.learning.words import FIRST_PERSON, TIME, VERB, any_of, words_of
from rapport_memory.recall.terms import terms_of

# What is said in any conversation, whoever is speaking. Other forms of these words count too.
_TALK = frozenset(
    terms_of(
        """agree answer appreciate apology ask assume bet believe care check confuse disagree doubt
        expect explain explanation figure find follow forget get give go guess hear help hope
        imagine keep kid know let look make mean mind miss misread misunderstand need notice pass
        put realise realize reckon remember say see seem send show sound start stop suppose take
        tell test thank think try understand wait want wonder
        like love prefer feel come leave use happen paste type click copy fix sort stand
        advice bit detail error example fault idea issue lot mistake moment minute one option
        part point problem question reply response sec second sense step stuff suggestion thing
        thought typo bot chat earlier previous version way anything everything nothing something
        first last next other another same else more less much many most few enough little
        afraid amaze awesome bad better best bore brain busy clear convince cool correct curious
        day excite exhaust fair fine glad good grateful great happy hungry impress interest joke
        late lose nice ok okay perfect ready right serious set sorry stick stuck sure thrill tire
        rude simple simpler true unsure wrong short shorter longer god gosh goodness pleasure
        actually almost already always anyway around away back completely definitely even ever
        exactly here honestly kinda later literally maybe never now please pretty probably quick
        quite rather really soon still though today tomorrow tonight totally well yet yes
        somewhere nowhere dying dead head ugh wow oops im ive dont didnt cant gonna lol haha tbh"""
    )
)
_AS_OBJECT = any_of(r"\S+_(?!(?:from|to)_)\S+_(?:me|us)")
_LEFT_OUT = any_of(
    r"""^(?:just_|recently_|finally_)?(?:love|hate|prefer|allergic|based|born|living|working|been
    |(?:not_a_)?(?:big_|huge_)?fan|can't_stand|married|started|moved|bought|adopted|joined
    |quit|got)"""
)
_NEWS = any_of(
    r"""yesterday tomorrow (?:last|next|every)_(?:week|month|year|\w*day) ^(?-i:[A-Z])\w+_from
    (?:on|is|until|by)_\w+days? \d+_?[ap]m \d+:\d\d (?:in|on|until)_(?:\d+_)?(?:january|february
    |march|april|may|june|july|august|september|october|november|december)"""
)
_STANDING = any_of(
    r"^(?:always|never)(?!_(?:mind|heard|knew|again)) from_now_on going_forward in_future"
)
_ASIDE = any_of("(?:just_)?so_you_know nice_to_meet_you thank_you if_you_ask_me mind_you")
_HEDGE = any_of(r"^i_(?:(?:don't_)?think|guess|forgot_to_(?:say|mention))(?=_(?:i|my)\b)")
# The listener, or something that only the listener could find.
_POINTER = any_of(
    rf"""you your yours u ur above (?:step|line|option)_\d+ ^(?:that|it|here)
    (?:this|these)(?!_{TIME})
    (?:that|those)(?=$|[,']|_(?:one|is|was|on|in|to|for|out|happens?)\b)
    ^(?:\S+_){{1,3}}(?:it|that)(?=_(?:an?|the|and|but|on|in|to|by|for|with|was|is)\b)
    the_(?:first|second|third|last|other|previous|same|wrong|original|whole)_\w+$
    (?:the|that|my)_(?:question|answer|point|request|prompt|wording|output|attachment|link|file)"""
)
_I_AND_HELPERS = r"""^(?:i|we)(?:'m|'ve|'re|m|_am|_was|_have|_had|_do|_did|_don'?t|_didn'?t|_can'?t
    |_not|_just|_still|_also|_already|_keep|_\w+ly)*"""
# The author as a party to the conversation: thinking aloud, asking, or acting on an answer.
_STANCE = any_of(
    rf"""{_I_AND_HELPERS}_(?:think|thought|guess|suppose|reckon|bet|mean|meant|hope|hoping|doubt
    |agree|disagree|understand|wonder\w*|ask\w*|said|expected|appreciate|assumed?|forgot|sure
    |confused|curious|sorry|afraid(?!_of)|glad|stuck|checking|getting_(?:an?|the)|looking_(?:for|at)
    |(?:see|know|get|like|love)_(?:what|why|how(?!_to)|where)|feel_like
    |(?:tried|trying)_(?:\w+ing|the|both)
    |(?:see|find|get|got|follow|open|past|cop|click|check|sent|attach|upload|miss)\w*_(?:the|any)
    |(?:need|want|wanted)_(?:help|some\w*|to_(?:know|ask|see|say))
    |(?:an?|another|one_more)(?:_\w+)?_(?:question|problem|request|favou?r))
    ^(?:i|we)(?:'d|_would|_could|_should|_can(?!'))(?!_(?:rather|never|prefer|only|speak|play))"""
)
_INTENTION = any_of("^(?:i|we)(?:'ll|_will|_might|_may|(?:'m|'re|_am)_(?:going_to|gonna|off_to))")
# A verb that leads to nothing, as in "I spoke too soon". "I smoke" needs nothing more.
_PREDICATE = re.compile(
    r"(?i)(?:i|we)(?: (?!am |are |have |don|can|was )\w+|['’]ve \w+|(?:['’]m| am) \w+ing)"
    r" (?!a lot|today|too much)(?P<rest>.+)"
)
# A word or two before a comma, as in "Gracias, me quedó claro", start a reaction to the answer.
_INTERJECTION = re.compile(
    r"(?i)\W*(?!hallo|hola|bonjour|salut|olá|ciao|привет)\w+(?: \w+)?[,，、] ?"
)
# Grammar that marks a passing state or want.
_PASSING = any_of(
    rf"""^i_was_(?:just_)?\w+ing(?!.*_(?:in|at|when|until)\b) ^my_(?:fault|bad|mistake|apolog\w+)
    ^i(?:'m|m|_am)_(?:still_|just_)?(?:a_bit|a_little|kind_of|kinda|so|all|in_a)_\w+$
    {_I_AND_HELPERS}_(?:need|want|wanted)(?!_to\b|.*_(?:for|because)\b)"""
)
_NAME = re.compile(r" [A-Z][a-z]")


def is_lasting(text: str, lead: str) -> bool:
    """Say whether a statement shows that it is worth keeping. `lead` is its sentence so far."""
    if languages := languages_of(text):
        is_reaction = _INTERJECTION.fullmatch(lead) and not languages_of(lead)
        return not (is_reaction or any(each.talk.search(text) for each in languages))
    if _STANDING.search(text):
        return len(words_of(text)) > 2
    text = _HEDGE.sub("", _ASIDE.sub("", text)).strip()
    if any(sign.search(text) for sign in (_POINTER, _STANCE, _PASSING)):
        return False
    is_news = _NEWS.search(text)
    if _INTENTION.match(text) and not (is_news or _NAME.search(text)):
        return False
    is_personal = any(sign.search(text) for sign in (FIRST_PERSON, _AS_OBJECT, _LEFT_OUT))
    predicate = _PREDICATE.match(text)
    has_content = not _TALK.issuperset(terms_of(predicate["rest"] if predicate else text))
    return bool(is_personal or (is_news and VERB.search(text))) and has_content
