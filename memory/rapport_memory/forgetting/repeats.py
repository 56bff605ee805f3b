"""Judge which sentences of a reply repeat erased words that its prompt held."""

from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field
from enum import Enum, auto
from statistics import median
from typing import NamedTuple

from rapport_memory.forgetting.sentence_vectors import UNREADABLE, SentenceVectors, gibberish
from rapport_memory.forgetting.sentences import sentences_in
from rapport_memory.forgetting.vocabulary import SAMPLES, Vocabulary, Wording
from rapport_memory.ids import FactId, MessageId, RoomId, ThreadId
from rapport_memory.recall.keywords import symbols_in
from rapport_memory.text import unescaped

MOST_TERMS = 0.75  # a sentence that holds this share of an erased one's terms repeats it
CLOSE_WITH_A_WORD = 0.32  # how close in meaning a repeat is, with a word that the room never used
CLOSE = 0.5  # and without one
CLOSER_THAN_WHAT_STAYS = 0.05
USUAL_CLOSENESS = 0.15  # more than this to a room's other talk shows a language, not a meaning
EMBEDDED_FOR_WORDS, EMBEDDED_FOR_PARAPHRASES = 3000, 1000  # sentences, in one erasure
LATEST_FOR_A_TERM = 16  # bounds the comparisons in a large erasure


@dataclass(frozen=True, repr=False)
class ErasedWords:
    """Text that goes, and the rows through which a prompt could have held it."""

    text: str
    room_id: RoomId
    source: tuple[MessageId, ThreadId] | None
    fact_ids: tuple[FactId, ...] = ()
    kept: str = ""  # what stays of its message, which a reply may go on repeating
    is_fact: bool = False
    speaker: str = field(default="", compare=False)  # whom a fact's wording names


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class ErasedSentence:
    text: str
    wording: Wording
    telling: frozenset[str]  # its terms but for those that stay
    rare: frozenset[str]  # of those
    rival: str  # the sentence most like it among those that stay
    gibberish: str
    is_fact: bool

    @property
    def to_embed(self) -> Iterable[str]:
        return filter(None, [self.text, self.rival, self.gibberish])


class SentenceIndex:
    """Erased sentences, by the terms that may give them away."""

    def __init__(self, sentences: Iterable[ErasedSentence] = ()) -> None:
        self.by_term: dict[str, tuple[ErasedSentence, ...]] = {}
        self.sentences: dict[ErasedSentence, None] = {}
        self.add(sentences)

    def add(self, sentences: Iterable[ErasedSentence]) -> None:
        for sentence in sentences:
            self.sentences[sentence] = None
            is_short = sentence.is_fact or len(sentence.rare) < 2
            for term in sentence.telling if is_short else sentence.rare:
                if sentence not in (known := self.by_term.get(term, ())):
                    self.by_term[term] = (sentence, *known[: LATEST_FOR_A_TERM - 1])

    def sharing(self, forms: Set[str]) -> Iterator[ErasedSentence]:
        return (each for term in sorted(self.by_term.keys() & forms) for each in self.by_term[term])


class Evidence(Enum):
    """What a sentence's words show, before its meaning is looked at."""

    NONE = auto()
    ONE_WORD = auto()  # it shares a rare word
    SEVERAL_WORDS = auto()
    CERTAIN = auto()


class Suspect(NamedTuple):
    sentence: str  # as it is stored
    erased: ErasedSentence
    evidence: Evidence
    least_closeness: float = CLOSE

    @property
    def is_faint(self) -> bool:
        """It shares one word that the room uses now and then, which much later is mere chance."""
        return self.evidence is Evidence.ONE_WORD and self.least_closeness == CLOSE


class RepeatJudge:
    """Judges one room's replies. It blocks, so call it in a thread."""

    def __init__(self, vocabulary: Vocabulary, meanings: SentenceVectors) -> None:
        self._vocabulary, self._meanings = vocabulary, meanings

    def index(self, words: ErasedWords) -> SentenceIndex:
        vocabulary, found = self._vocabulary, []
        staying = {each: vocabulary.forms(each) for each in sentences_in(words.kept)}
        kept = set[str]().union(*staying.values(), vocabulary.forms(words.speaker))
        for text in dict.fromkeys(sentences_in(words.text)):
            if text in staying:
                continue
            wording = vocabulary.wording(text)
            if words.is_fact:
                terms = wording.terms - vocabulary.forms(words.speaker)
                wording = wording._replace(terms=terms, names=wording.names | symbols_in(text))
            if not (telling := wording.terms - kept):
                continue
            always = wording.names if words.is_fact else ()
            rare = frozenset(term for term in telling if term in always or vocabulary.is_rare(term))
            alike = {each: len(wording.terms & forms) for each, forms in staying.items()}
            rival = max(alike, key=alike.__getitem__) if any(alike.values()) else ""
            found.append(
                ErasedSentence(text, wording, telling, rare, rival, gibberish(text), words.is_fact)
            )
        return SentenceIndex(found)

    def suspects(
        self, text: str, question: str, heard: Sequence[SentenceIndex]
    ) -> Iterator[Suspect]:
        """Pair a reply's sentences with the erased ones whose words they share."""
        vocabulary = self._vocabulary
        forms = vocabulary.forms(unescaped(text))
        if not (heard := [index for index in heard if not index.by_term.keys().isdisjoint(forms)]):
            return
        asked = vocabulary.forms(question)
        for sentence in sentences_in(text):
            forms = vocabulary.forms(plain := unescaped(sentence))
            if sharing := dict.fromkeys(each for index in heard for each in index.sharing(forms)):
                wording = vocabulary.wording(plain)
                for erased in sharing:
                    found = _evidence(erased, wording, forms, asked)
                    if erased.text.count(" ") > 1 and erased.text.casefold() in plain.casefold():
                        found = Evidence.CERTAIN  # word for word, however common the words
                    if found is not Evidence.NONE:
                        shared = erased.rare & forms
                        is_odd = erased.is_fact or any(map(vocabulary.is_unheard_of, shared))
                        yield Suspect(
                            sentence, erased, found, CLOSE_WITH_A_WORD if is_odd else CLOSE
                        )

    def reserve(self, suspects: Iterable[Suspect], limit: int) -> bool:
        """Have what `is_repeat` compares embedded, unless that is more than an erasure may."""
        doubtful = [each for each in suspects if each.evidence is not Evidence.CERTAIN]
        texts = [text for each in doubtful for text in (each.sentence, *each.erased.to_embed)]
        return self._meanings.reserve(texts and [*texts, *self._vocabulary.samples], limit)

    def is_repeat(self, suspect: Suspect, *, was_reserved: bool) -> bool:
        """Decide by meaning what the words leave open.

        Where the embedder is down or cannot read the script, one rare word is enough. Past the
        limit on embedding it takes several, since a large erasure holds most of a language's.
        """
        sentence, erased, evidence, least = suspect
        if evidence is Evidence.CERTAIN:
            return True
        closeness = self._meanings.closeness
        close = closeness(sentence, erased.text)
        if close is None or (closeness(erased.text, erased.gibberish) or 0) >= UNREADABLE:
            is_enough = was_reserved and evidence is Evidence.ONE_WORD
            return is_enough or evidence is Evidence.SEVERAL_WORDS
        usual = [closeness(sentence, each) or 0 for each in self._vocabulary.samples]
        bias = max(0, median(usual) - USUAL_CLOSENESS) if len(usual) == SAMPLES else 0
        rival = closeness(sentence, erased.rival) or 0
        return close >= max(least + bias * (1 - least), rival + CLOSER_THAN_WHAT_STAYS)


def paraphrase_suspects(text: str, near: Iterable[ErasedSentence]) -> list[Suspect]:
    """Pair all of a reply's sentences with those erased ones that state something in particular."""
    stated = (each for each in dict.fromkeys(near) if not each.text.endswith(("?", "？", "؟")))
    particular = [each for each in stated if each.is_fact or len(each.rare) > 1]
    sentences = sentences_in(text) if particular else []
    return [Suspect(each, erased, Evidence.NONE) for each in sentences for erased in particular]


def _evidence(erased: ErasedSentence, said: Wording, forms: Set[str], asked: Set[str]) -> Evidence:
    """Weigh shared words. One that the reply's own question supplied shows nothing by itself."""
    own = erased.wording
    shared = own.terms & forms
    rare = shared & erased.rare
    if len(shared) >= MOST_TERMS * len(own.terms):
        is_no_accident = rare or len(shared) > 2 or 2 * len(shared) >= len(said.terms)
        if erased.is_fact or (len(shared) > 1 and is_no_accident):
            return Evidence.CERTAIN
    if not (fresh := rare - asked):
        return Evidence.NONE
    if fresh & (own.names | (own.opening & said.names)):
        return Evidence.CERTAIN
    if len(shared) > 2 and any(map(fresh.intersection, set(own.runs()).intersection(said.runs()))):
        return Evidence.CERTAIN
    is_much = len(fresh) > 1 or (erased.is_fact and 3 * len(fresh) >= len(own.terms))
    return Evidence.SEVERAL_WORDS if is_much else Evidence.ONE_WORD
