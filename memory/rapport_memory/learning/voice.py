"""Find where "I" may be someone else although nothing is quoted, for a model that cannot tell.

A message speaks for its author until a clause brings in another speaker, a text or a scene. No
mark says where that ends, so the rest of the message is given up.
"""

import re
from dataclasses import replace

from rapport_memory.learning.clauses import OWN_SOURCE, Clause
from rapport_memory.learning.languages import languages_of
from rapport_memory.learning.own_words import HIDDEN, LABEL
from rapport_memory.learning.words import ANY_FIRST_PERSON, SPEECH, TIME, VERB, any_of

_I = any_of("i im ive we")
_EMBEDDED = any_of(r"i im ive we (?:my|our)(?=_\w+_(?:is|was|has|are|never|\w+n't|\w+ed)\b)")
# What may stand before an author's "I": time, place or manner, a conjunction, or a question's verb.
_ADVERBIAL = any_of(
    rf"""^(?:in|on|at|for|from|after|before|(?:ever_)?since|until|during|when|while|as|with|to|by
    |back|about|outside|like|if|every|most|last|next|apart|being|growing|thanks|sorry)
    (?:and|&|or|so|as|when|whenever|where|which|who|what|how|why|while|since|until|after|before|if
    |because|than|out|ago|now|then|time|moment|news|know|\w+ly|{TIME}|can|could|should|do|am)$"""
)
_NO_VERB = re.compile(
    r"(?i)(?:the|an?) (?:(?:only|first|last|main|best) )?\w+(?: is)?|\w*(?<!ed|.s)"
)
_ARTICLE = "(?:der|die|eine?|le|la|une?|el|una|uma?|il|een|er|sie|elle)"
_MY = "(?:meine?|mon|ma|mi|mijn)"
_FOREIGN_SUBJECT = any_of(rf"^{_ARTICLE}_\w+_\w+ ^{_MY}_\w+_\w+$")
_FOREIGN_REPORT = any_of(
    rf"^(?:{_ARTICLE}|{_MY})_\w+(?:_(?!(?:und|et|y|e|en)_)\S+)+_(?:ich|je|j'\w+|yo|eu|io|ik)"
)
_SAYING = any_of(
    r"""announced shouted yelled sings sang meint\w* sagt schreibt dice diz dit_qu\w* zegt говорит
    пишет"""
)
_TEXT = any_of(
    r"""song lyrics? chorus verse poem quote line sentence phrase paragraph passage excerpt text
    e-?mail message letter note dm voicemail post tweet comment review feedback complaint ticket
    report inbox testimonial caption slogan headline ad bio essay speech diary entry transcript
    sample example template placeholder dummy exercise worksheet draft script dialogue monologue
    story novel chapter narrator character persona riddle joke
    satz lied nachricht frase canción mensaje correo chanson música canzone песн\w+ письмо""",
    "歌词 句子 这句 歌詞 例文",
)
_WORDING = any_of(
    r"""gramma\w+ sounds? tone wording spell\w* tense means? polite rude rhymes? say sings? sang
    wrote said read reply respond in_(?-i:[A-Z])\w+ correct natural"""
)
_REWORK = any_of(
    r"""^(?:translate|proofread|rephrase|reword|rewrite|paraphrase|make_it|dear)
    ^(?:past|copi|forward|quot)(?:ed|ing) tradu[cziï]\w* übersetz\w*
    korrigier\w* corri[gj]\w* переведи\w* исправь\w*"""
)
_THIS = any_of(rf"(?:this|these)(?!_{TIME}) following below")
# "This" with no noun of its own, as the object of a verb: "Tidy this up", "Got this from Sam".
_JUST_THIS = any_of(
    r"""^here(?:'s|_is|_are) (?<=_)(?:this|following|below)(?=$|_(?:up|for|from|to|into|in|on|an?
    |more|less|please|sound|\w+er|\w+ly|today|yesterday)\b)"""
)
_THAT = any_of("this that it above who which")
_RECEIVED = any_of(r"got received found saw read heard past\w+ cop\w+ forward\w+ sent")
_OWN_ERRAND = any_of("^(?:write|draft|compose|suggest|recommend|give) help thanks sorry")
_SCENE = any_of(
    r"""pretend\w* imagine suppose assume hypothetical\w* scenario role-?play\w* rp improv
    act_(?:as|like) ^(?:you(?:'re|_are|_play|'ll_be|_be)|be|play)_(?:an?|the|my|now)
    let's_(?:play|say|practi[cs]e)
    in_(?:the|this|my|our)_(?:\S+_)?(?:game|campaign|play|dream|scene) in_character dreamt dreamed
    ^as_an?_\w+,?_i_want stell_dir_vor imagina\w* imaginons supon\w+ представь\w*""",
    "假装 扮演",
)
# What makes the whole of a message play: irony, laughter, an action between stars.
_IN_JEST = any_of(
    r"""^(?:oh|ah|yeah),?_(?:great|good|sure|joy|wonderful|fantastic|perfect|brilliant|lovely)
    ^(?:great|wonderful|fantastic|yay|yeah|sure|right),?_(?:another|because|and_i) i_just_love
    lmf?ao rofl (?:one|any)_more_[^.!?]+_and_i (?-i:\*[a-z]+s_[^*]+\*)""",
    "🙄 😂 🤣 💀 🤡 🙃",
)
_PARAGRAPH_BREAK = re.compile(r"\n\s*\n")
_POINTS_UP = re.compile(r"\n\s*[\^↑⬆☝👆]")


def in_own_voice(own: str, clauses: list[Clause]) -> list[Clause]:
    """Mark the clauses that may be someone else's, or not meant, as not stated."""
    is_void = _IN_JEST.search(own) or _is_disowned(own, clauses) or _is_a_paste(own, clauses)
    end = 0 if is_void else _handover(own, clauses)
    return [each if each.start < end else replace(each, stated=False) for each in clauses]


def _is_a_paste(own: str, clauses: list[Clause]) -> bool:
    """Say whether a message is a text with a note on it, in a paragraph of its own at either end.

    People who tell of themselves go on to their question. One that stands apart, with nothing
    stated of its asker, is about the rest: "tl;dr please", "is this legit?".
    """
    if HIDDEN in own:
        return False  # what was pasted is marked off
    if _POINTS_UP.search(own):
        return True
    breaks = [found.start() for found in _PARAGRAPH_BREAK.finditer(own.rstrip())]
    first = [each for each in clauses if breaks and each.start < breaks[0]]
    last = [each for each in clauses if breaks and each.start > breaks[-1]]
    return _is_a_note(first) or _is_a_note(last)


def _is_a_note(paragraph: list[Clause]) -> bool:
    tells = any(each.stated and ANY_FIRST_PERSON.search(each.text) for each in paragraph)
    return not tells and any(not each.stated or " " in each.text for each in paragraph)


def _handover(own: str, clauses: list[Clause]) -> int:
    """Find where the first clause starts that gives the word to someone else."""
    for clause in clauses:
        text, rest = clause.text, own[clause.end :]
        if HIDDEN in text or rest.lstrip(":.?! \n").startswith(HIDDEN):
            continue  # the other voice is marked off
        leads_on = re.search(r"\w", rest) and not (rest.startswith(":") and LABEL.search(text))
        if _SCENE.search(text) or _reports(text) or (leads_on and _announces(text, rest)):
            return clause.start
    return len(own)


def _reports(clause: str) -> bool:
    """Say whether "I" comes after another subject and its verb: "A user reports I can't log in"."""
    if languages_of(clause):
        return bool(_SAYING.search(clause) or _FOREIGN_REPORT.match(clause))
    if _I.match(clause) or OWN_SOURCE.match(clause) or not (author := _EMBEDDED.search(clause, 1)):
        return False
    lead = clause[: author.start()].strip(" ,(")
    if lead.endswith(":") and LABEL.search(lead):
        return False
    return bool(_TEXT.search(lead) or not (_ADVERBIAL.search(lead) or _NO_VERB.fullmatch(lead)))


def _announces(clause: str, rest: str) -> bool:
    """Say whether a clause presents what follows it: "Got this from a client"."""
    is_text = _TEXT.search(clause)
    if _I.match(clause):
        return bool(_RECEIVED.search(clause) and (is_text or _THIS.search(clause)))
    is_heading = rest.startswith(":") or (
        rest.startswith(("\n", " - ")) and clause.count(" ") > 1 and not VERB.search(clause)
    )
    if is_heading and not (_I.search(clause) or languages_of(clause) or _OWN_ERRAND.search(clause)):
        return True
    if _THIS.search(clause) and (is_text or _WORDING.search(clause)):
        return True
    if any(cue.search(clause) for cue in (_JUST_THIS, _REWORK, _SAYING)):
        return True
    if rest.startswith(",") and _FOREIGN_SUBJECT.match(clause):
        return True
    return bool(is_text and not _OWN_ERRAND.search(clause))


def _is_disowned(own: str, clauses: list[Clause]) -> bool:
    """Say whether a message ends by calling itself a quotation: "Who sings that?", "she said"."""
    if not clauses or HIDDEN in own:
        return False
    last = re.split(r", | [-–—] ", clauses[-1].text)[-1]
    if last == own.strip(" .?!") or (clauses[-1].stated and _I.match(last)):
        return False
    if SPEECH.search(last) or _SAYING.search(last):
        return last.count(" ") < 5 and not _I.search(last)
    return bool(_THAT.search(last) and (_TEXT.search(last) or _WORDING.search(last)))
