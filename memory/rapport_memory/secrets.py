"""Pasted credentials stay in their thread: mask text before indexing, learning or recalling it."""

import re
from itertools import filterfalse

MASK = "[secret]"

# Every lookahead is bounded, so that the time taken grows only with the text's length.
_SECRET = re.compile(
    r"""
      -----BEGIN\ [A-Z\ ]{0,20}PRIVATE\ KEY[A-Z\ ]{0,9}----- .*? (?:-----END\ [A-Z\ ]{1,40}-----|\Z)
    | (?<![\w-]) (?:
          (?:sk|pk|rk|whsec)[-_] (?=[\w-]{0,60}[\dA-Z]) [\w-]{16,}  # OpenAI, Anthropic, Stripe
        | (?:xox[a-z]|xapp|glpat)-[\w.-]{9,}\w                      # Slack, GitLab
        | (?:gh[pousr]|hf|npm|gsk)_[A-Za-z0-9]{20,} | github_pat_\w{20,} | pypi-[\w-]{40,}
        | (?:AKIA|ASIA)[0-9A-Z]{16} | AIza[\w-]{30,}                # AWS, Google
        | SG\.[\w-]{16,}\.[\w-]{16,}                                # SendGrid
        | eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}                        # JSON web tokens
        | [MNO][\w-]{22,27}\.[\w-]{6}\.[\w-]{27,}                   # Discord
      )
    | (?<=://) [^\s/:@]{0,100} : [^\s/]{1,200} (?=@)                # a password in a URL
    | (?: hooks\.slack\.com/\w+/ | /api/webhooks/ ) (?P<webhook> [\w/-]{20,} )
    | (?i: pass(?:word|wd|wort|phrase) | _(?:pass|pwd) | contraseña | mot\ de\ passe | senha
          | [пП]ароль | 密码 | パスワード )
      (?: ["']? (?:\ ?[:=：]\ ?) ["'`]?
        | (?:\ (?:is|ist|es|est)\ |[是は]\ ?) (?: ["'`]
            | (?=\S{0,60}[\d_@\#$%^&*+]) | (?=\S{0,60}[a-z][A-Z]) | (?=\S{16}) ) )
      (?P<password> (?!\[secret\]) [^\s"'`]{4,} )
    | (?i: (?: (?:api|access|private|secret|signing)[\ _-]?key | secret | token )
          ["']? (?:\ is\ |\ ?[:=]\ ?) ["'`]? | bearer\ | authorization:\ basic\ )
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


def find_secrets(text: str) -> list[tuple[int, int]]:
    """List where each secret starts and ends, without the words that introduce it."""
    if not _may_hold_one(text):
        return []
    return [found.span(found.lastgroup or 0) for found in _SECRET.finditer(text)]


def mask_secrets(text: str) -> str:
    edges = [0, *(edge for span in find_secrets(text) for edge in span), len(text)]
    return MASK.join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def _may_hold_one(text: str) -> bool:
    lowered = text.lower()
    cues = _CUES + _KINDS_OF_KEY if "key" in lowered else _CUES
    long_words = [word for word in text.split() if len(word) >= _SHORTEST_TOKEN]
    odd_words = filterfalse(_PLAIN_WORD.fullmatch, long_words)
    return any(cue in lowered for cue in cues) or any(map(_RUN.search, odd_words))
