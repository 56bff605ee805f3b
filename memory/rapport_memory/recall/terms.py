"""Split text into the terms that keyword search matches."""

import re
import unicodedata

import Stemmer

# Scripts written without spaces between words, or with endings glued on: Thai, Lao, Myanmar,
# Khmer, kana, Han and Hangul.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_HAN = re.compile("[\u3400-\u9fff]")
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # their vowel signs are no letters to `\w`
_TOKEN = re.compile(f"([{_UNSPACED}]+)|((?:[^\\W_{_UNSPACED}]|[{_INDIC}])+)")
_ACCENT = re.compile("[\u0300-\u036f]")
_CLITIC = re.compile(r"\b\w+n['’]t\b|['’](?:s|m|d|re|ve|ll)\b")

# A Korean word of one syllable, before a particle. A longer one is found by its pairs.
_BEFORE_PARTICLE = re.compile(
    r"\b([가-힣])들?(?:[은는이가을를도만의에와과로랑야]|에[서게는도]|에서[는도]|으로|이랑|한테|하고"
    r"|부터|까지|보다|처럼|예요|이에요|입니다|이다|이야|였어요|이었어요)\b"
)
# Alphabets that show which of Snowball's stemmers suits a word.
_STEMMERS = {
    "CYRILLIC": "russian",
    "GREEK": "greek",
    "ARABIC": "arabic",
    "DEVANAGARI": "hindi",
    "TAMIL": "tamil",
    "ARMENIAN": "armenian",
}
ROOT_LETTERS = 5
ENGLISH_STOP_WORDS = 0.3  # their least share of an English text's words

STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about again all also am an and any are as at be been being both but by can could did
        do does doing done for from had has have having he her hers him his how i if in into is it
        its just me might mine my myself no nor not of off on or our ours out over she should so
        some such than that the their theirs them then there these they this those to too up us
        very was we were what when where which while who whom whose why will with would you your
        yours""",
    )
)

# A stemmer cannot see that "bought" answers "What did I buy?".
_IRREGULAR = {
    form: forms.split("/")[0]
    for forms in re.findall(
        r"\S+",
        """become/became begin/began/begun break/broke/broken bring/brought build/built buy/bought
        catch/caught child/children choose/chose/chosen come/came draw/drew/drawn drink/drank/drunk
        drive/drove/driven eat/ate/eaten fall/fell/fallen feed/fed feel/felt fight/fought find/found
        fly/flew/flown foot/feet forget/forgot/forgotten get/got/gotten give/gave/given go/went/gone
        grow/grew/grown hear/heard hold/held keep/kept know/knew/known lead/led lend/lent lose/lost
        make/made man/men meet/met pay/paid person/people ride/rode/ridden run/ran say/said
        see/saw/seen sell/sold send/sent shoot/shot sing/sang/sung sit/sat sleep/slept
        speak/spoke/spoken spend/spent steal/stole/stolen swim/swam take/took/taken teach/taught
        tell/told think/thought throw/threw/thrown tooth/teeth wake/woke wear/wore/worn win/won
        woman/women write/wrote/written""",
    )
    for form in forms.split("/")
}


def fold(text: str) -> str:
    """Remove differences of case, width and accent."""
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", bare).casefold()


def terms_of(text: str) -> list[str]:
    """List a text's terms in order: stems of words, and pairs of characters in unspaced scripts."""
    stemmer = Stemmer.Stemmer("english", 0)  # one a call, since threads must not share one
    terms: list[str] = []
    for run, word in _TOKEN.findall(_CLITIC.sub("", fold(text))):
        if run:
            terms += [run[at : at + 2] for at in range(len(run) - 1)]
            terms += _HAN.findall(run) if len(run) > 1 else [run]
        elif word not in STOP_WORDS:
            terms.append(stemmer.stemWord(_IRREGULAR.get(word, word)))
    return terms


def looks_english(text: str) -> bool:
    tokens = _TOKEN.findall(_CLITIC.sub(" it", text.casefold()))
    return sum(word in STOP_WORDS for _, word in tokens) >= max(ENGLISH_STOP_WORDS * len(tokens), 2)


def roots_of(text: str) -> list[str]:
    """List further terms, by which words of other languages are found whatever their endings.

    Where the alphabet does not tell the language, a word's first letters stand for its stem.
    """
    text = unicodedata.normalize("NFKC", text).casefold()
    words, is_english = [word for _, word in _TOKEN.findall(text) if word], looks_english(text)
    roots: list[str] = _BEFORE_PARTICLE.findall(text)
    for word in dict.fromkeys(words):
        if language := _STEMMERS.get(unicodedata.name(word[0], "").partition(" ")[0]):
            roots.append(fold(Stemmer.Stemmer(language, 0).stemWord(word)))
        elif not is_english and len(word) >= ROOT_LETTERS and word.isalpha():
            roots.append(fold(word)[:ROOT_LETTERS])
    return roots
