"""Pasted credentials stay in their thread: mask text before indexing, learning or recalling it."""

import re
from collections.abc import Iterable, Iterator
from itertools import filterfalse

MASK = "[secret]"

Span = tuple[int, int]

# Every lookahead is bounded, so that the time taken grows only with the text's length.
_SECRET = re.compile(
    r"""
      -----BEGIN\ [A-Z\ ]{0,20}PRIVATE\ KEY[A-Z\ ]{0,9}----- .*? (?:-----END\ [A-Z\ ]{1,40}-----|\Z)
    | (?<![\w-]) (?:
          (?:sk|pk|rk|whsec)[-_] (?=[\w-]{0,60}[\dA-Z]) [\w-]{16,}  # OpenAI, Anthropic, Stripe
        | (?:sk|rk)[-_](?:test|live|proj|ant)[-_] [\w-]{7,}
        | (?:xox[a-z]|xapp|glpat)-[\w.-]{9,}\w                      # Slack, GitLab
        | (?:gh[pousr]|hf|npm|gsk)_[A-Za-z0-9]{20,} | github_pat_\w{20,} | pypi-[\w-]{40,}
        | (?:AKIA|ASIA)[0-9A-Z]{16} | AIza[\w-]{30,}                # AWS, Google
        | SG\.[\w-]{16,}\.[\w-]{16,}                                # SendGrid
        | eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}                        # JSON web tokens
        | [MNO][\w-]{22,27}\.[\w-]{6}\.[\w-]{27,}                   # Discord
        | (?:SK|key-|dapi|shp(?:at|ss|ca)_|do[opr]_v1_) [0-9a-f]{32,}  # Twilio, Mailgun and others
      )
    | (?<=://) [^\s/:@]{0,100} : [^\s/]{1,200} (?=@)                # a password in a URL
    | (?: hooks\.slack\.com/\w+/ | /api/webhooks/ ) (?P<webhook> [\w/-]{20,} )
    | (?i: pass(?:word|wd|wort|phrase) | _(?:pass|pwd) | contraseña | mot\ de\ passe | senha
          | [пП]ароль | 密码 | パスワード )
      (?: \ (?: for | to | of | für | vo[mn] | d[aeou] | del | para | pour | для | от )
          (?:\ (?u:[\w.'-]){1,30}){1,4}? )?
      (?: ["'*]{0,2} (?:\ is)? \ ?[:=：] (?:\*{1,2}\ )? \ {0,2} ["'`]?  # also in bold
        | (?:\ (?:is|ist|es|est)\ |[是は]\ ?) (?: ["'`]
            | (?=\S{0,60}[\d_@\#$%^&*+]) | (?=\S{0,60}[a-z][A-Z]) | (?=\S{16}) ) )
      (?P<password> (?! \[secret\] | -----BEGIN ) [^\s"'`]{4,} )
    | (?i: (?: (?:api|access|private|secret|signing)[\ _-]?key | secret | token )
          ["'*]{0,2} (?: \ is:?\ | \ ?[:=] (?:\*{1,2}\ )? \ {0,2} ) ["'`]?
          | bearer\ | authorization:\ basic\ )
      (?=[^\s"'`]{0,200}\d) (?=[^\s"'`]{0,200}[A-Za-z]) (?P<key> [^\s"'`]{8,} )
    | (?<![\w/+=.-]) (?=[A-Z\d]{0,60}[a-z]) (?=[a-z\d]{0,60}[A-Z]) (?=(?:[A-Za-z]{0,20}\d){3})
      [A-Za-z0-9]{32,}                                              # long, random and unlabelled
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)
# A secret is a long run of characters, or has one of these before it. Most texts have neither,
# and telling so takes a fraction of the time of a search.
_SHORTEST_TOKEN = 15
_RUN = re.compile(rf"[\w./-]{{{_SHORTEST_TOKEN}}}", re.ASCII)
_PLAIN_WORD = re.compile(r"\W*[A-Za-z][a-z]*\W*")
_CUES = (
    *("-----begin", "://", "passw", "passphrase", "de passe", "_pass", "_pwd", "contrase", "senha"),
    *("ароль", "密码", "パスワード", "secret", "token", "bearer", "authorization"),
)
_KINDS_OF_KEY = ("api", "access", "private", "signing")

# The rest look like ordinary ids and numbers, so the words around them decide.
_FLAGS = re.VERBOSE | re.IGNORECASE | re.ASCII
_LEAD_CHARACTERS = 60
_DIGIT = re.compile("[0-9]")
_TOKEN = re.compile(r"(?<![\w/.+-]) \w [\w+/-]{11,}+ =*", _FLAGS)
_HEX = re.compile("[0-9a-f]{32,}", _FLAGS)
_ISSUE = re.compile(r"[a-z]+-\d+", _FLAGS)
_KEY = r"(?<![a-z]) (?: key | token | secret | credential | schlüssel | clave | clé ) s? (?![a-z])"
_NEAR_KEY = re.compile(_KEY, _FLAGS)
_KEY_IS = re.compile(
    _KEY
    + r"""(?:\ (?:for|to|of) (?:\ [\w.'-]+){1,4})? ["'*]{0,2} (?:\ is:?\ |\ ?[:=]) ["'`*\ ]* $
    """,
    _FLAGS,
)
_NAMES_AN_ID = re.compile(
    r"""(?<![a-z]) (?:
        md5 (?:sum)? | sha-?\d* (?:sum)? | hash | checksum | digest | etag | commit | revision
      | trace | u?u?id | order | invoice | tracking | ticket | serial | imei | fingerprint
      | (?: primary | foreign | sort | partition | cache | public | object | s3 | issue | project
          | idempotency | translation | config | row ) [\ _-] key
    ) (?![a-z]) (?: \W+ (?: is | was | no | number | id | of | for | the | my | \w+\.\w+ ) )* \W* $
    """,
    _FLAGS,
)
_LONG_NUMBER = re.compile(
    r"""(?<![\w/.+=\#-]) (?: \d{13,19} | \d{4} ([\ -]) (?: \d{6} \1 \d{4,5}
        | \d{4} \1 \d{4} \1 \d{4} ) ) (?! \w | [.-]\d )""",
    _FLAGS,
)
_ISSUED = re.compile(  # Visa, Mastercard, American Express, Diners, JCB, Discover and UnionPay
    r"(?: 4\d | 5[1-5] | 2[2-7] | 35 | 6[0245] ) \d{14} | 3[47] \d{13} | 3[068] \d{12}", _FLAGS
)
_NEAR_CARD = re.compile(r"card | visa | amex | karte | tarjeta | carte", _FLAGS)
_CODE_NAME = r"""(?<![a-z]) (?: pin | passcode | cv[cv]2? | otp | geheimzahl | пин | 暗証番号
    | (?: 2fa | one-time | verification | recovery | backup ) \ code ) (?![a-z])"""
_SHORT_NUMBER = re.compile(r"(?<![\w.,/-]) \d{3,8} (?! \w | [.,/-]\d )", _FLAGS)
_CODE_IS = re.compile(
    _CODE_NAME
    + r"""(?: [\ -] (?:code|number|код) )? (?: \ (?:for|to|of|on) (?:\ [\w.'-]+){1,4}? )?
    \** (?: \ (?:is|was|to|ist|es|est) (?:\ now)? :? | 's | \ ?[:=：是は] )? ["'`*\ ]* $""",
    _FLAGS,
)
_IS_CODE = re.compile(r"\ is\ (?:my|our|the)\ (?:\w+\ )?" + _CODE_NAME, _FLAGS)
_WORD = re.compile(r"\w+", re.ASCII)


def find_secrets(text: str) -> list[Span]:
    """List where each secret starts and ends, without the words that introduce it."""
    found = _SECRET.finditer(text) if _may_hold_one(text) else ()
    spans = [each.span(each.lastgroup or 0) for each in found]
    if _DIGIT.search(text):
        spans += [*_keys(text), *_cards(text), *_codes(text)]
    if values := {text[start:end].rstrip(".,;!?") for start, end in spans}:
        again = (each for each in _WORD.finditer(text) if each[0] in values)
        spans += [each.span() for each in again if _DIGIT.search(each[0])]
    return _merged(spans)


def mask_secrets(text: str) -> str:
    edges = [0, *(edge for span in find_secrets(text) for edge in span), len(text)]
    return MASK.join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def secrets_in(text: str) -> set[str]:
    """List a text's secrets. Of a URL's `user:password`, the password counts by itself too."""
    whole = {text[start:end] for start, end in find_secrets(text)}
    return whole | {part for each in whole if len(part := each.partition(":")[2]) >= 4}


def shown_in(text: str, secrets: Iterable[str], *, masked: bool = False) -> set[str]:
    """Pick the secrets that a text shows, whatever their case, spacing and punctuation.

    With `masked`, only those that it still shows after masking.
    """
    letters = _letters(mask_secrets(text).replace(MASK, "") if masked else text)
    return {each for each in secrets if (wanted := _letters(each)) and wanted in letters}


def _may_hold_one(text: str) -> bool:
    lowered = text.lower()
    cues = _CUES + _KINDS_OF_KEY if "key" in lowered else _CUES
    long_words = [word for word in text.split() if len(word) >= _SHORTEST_TOKEN]
    odd_words = filterfalse(_PLAIN_WORD.fullmatch, long_words)
    return any(cue in lowered for cue in cues) or any(map(_RUN.search, odd_words))


def _keys(text: str) -> Iterator[Span]:
    """Find what is called a key, and 32 hex digits that are not called anything else."""
    for found in _TOKEN.finditer(text):
        token, lead = found[0], _lead(found)
        if not _DIGIT.search(token) or token.isdigit() or _ISSUE.fullmatch(token):
            continue
        is_hex_key = _HEX.fullmatch(token) and (len(token) == 32 or _NEAR_KEY.search(lead))
        if (is_hex_key or _KEY_IS.search(lead)) and not _NAMES_AN_ID.search(lead):
            yield found.span()


def _cards(text: str) -> Iterator[Span]:
    """Find numbers that are called a card's, or have an issuer's prefix and a right check digit."""
    for found in _LONG_NUMBER.finditer(text):
        digits, lead = _letters(found[0]), _lead(found)
        looks_issued = _ISSUED.fullmatch(digits) and _passes_luhn(digits)
        if (looks_issued or _NEAR_CARD.search(lead)) and not _NAMES_AN_ID.search(lead):
            yield found.span()


def _codes(text: str) -> Iterator[Span]:
    """Find PINs and the like. Three digits are one only on a card: a chip has a pin 101."""
    for found in _SHORT_NUMBER.finditer(text):
        name = _CODE_IS.search(_lead(found)) or _IS_CODE.match(text, found.end())
        if name and (len(found[0]) > 3 or "cv" in name[0].lower()):
            yield found.span()


def _lead(found: re.Match[str]) -> str:
    return found.string[max(0, found.start() - _LEAD_CHARACTERS) : found.start()]


def _passes_luhn(digits: str) -> bool:
    weighted = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    return sum(sum(divmod(each, 10)) for each in weighted) % 10 == 0


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            start, before = merged.pop()
            end = max(end, before)
        merged.append((start, end))
    return merged
