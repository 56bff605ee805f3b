"""Pasted credentials stay in their thread: mask text before indexing, learning or recalling it."""

import re

MASK = "[secret]"

_SECRET = re.compile(
    r"""
      -----BEGIN\ [A-Z\ ]*PRIVATE\ KEY[A-Z\ ]*----- .*? (?:-----END\ [A-Z\ ]+-----|\Z)
    | (?<![\w-]) (?:
          (?:sk|pk|rk)[-_][\w-]{16,}                    # OpenAI, Anthropic, Stripe
        | (?:xox[a-z]|xapp|glpat)-[\w.-]{10,}           # Slack, GitLab
        | (?:gh[pousr]|github_pat|hf|npm)_\w{20,}
        | (?:AKIA|ASIA)[0-9A-Z]{16} | AIza[\w-]{30,}    # AWS, Google
        | eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}            # JSON web tokens
        | [\w-]{23,28}\.[\w-]{6}\.[\w-]{27,}            # Discord
      )
    | (?<=://) [^\s/:@]{0,100} : [^\s/@]{1,200} (?=@)   # a password in a URL
    | (?P<label> (?i:
          (?:api[\ _-]?key|secret(?:[\ _-]?(?:access[\ _-]?)?key)?|token|passw(?:or)?d)
          ["']? (?:\ is\ |\ ?[:=]\ ?) ["'`]? | bearer\ ) )
      (?=[^\s"'`]{0,200}\d) [^\s"'`]{8,}                # whatever is introduced as one
    | (?<![\w/+=.-]) (?=[\w+/-]{0,60}[a-z]) (?=[\w+/-]{0,60}[A-Z]) (?=(?:[A-Za-z]{0,20}\d){3})
      [A-Za-z0-9]{32,}                                  # long, random and unlabelled
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)


def mask_secrets(text: str) -> str:
    return _SECRET.sub(lambda found: (found["label"] or "") + MASK, text)


def find_secrets(text: str) -> list[tuple[int, int]]:
    """List where each secret starts and ends."""
    return [
        (found.start() + len(found["label"] or ""), found.end()) for found in _SECRET.finditer(text)
    ]
