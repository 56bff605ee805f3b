"""Skip the model call for messages that cannot hold a fact."""

import re

from rapport_memory.learning.clauses import clauses_of
from rapport_memory.learning.own_words import own_words
from rapport_memory.learning.words import any_of

_NO_WORDS = re.compile(r"https?://\S+|<[@#!][^<>\s]*>|:[a-z+-][\w+-]*:?")
_SMALL_TALK = any_of(
    """hi+ hello hey+ yo there good morning evening night bye goodbye see you later thanks? thx ty
    a_lot so very much cheers ok okay k yes yeah yep no nope sure fine great nice cool wow oh ah
    h+m+ lol (?:ha)+h? please sorry got_it perfect awesome right hola gracias merci bonjour salut
    danke hallo ciao grazie obrigad[oa] olá привет спасибо да нет""",
    "你好 谢谢 謝謝 好的 こんにちは ありがとう(?:ございます)? 안녕하세요 감사합니다",
)


def worth_learning(text: str) -> bool:
    """Say no only to small talk, questions, requests and other people's words.

    Whatever is not recognised as one of those, in any language, is worth a look.
    """
    return any(
        clause.stated and re.search(r"[^\W_]", _SMALL_TALK.sub("", _NO_WORDS.sub("", clause.text)))
        for clause in clauses_of(own_words(text))
    )
