"""Some models think aloud between tags before they answer. Nobody should read that."""

import re

_TAGS = ("think", "thinking", "thought", "reasoning")
_NAME = "|".join(_TAGS)
_CODE_OR_REASONING = re.compile(
    rf"""(?P<code> ```.*?(?:```|\Z) | `[^`\n]*(?:`|\Z) )
    | <(?P<tag>{_NAME})> .*? (?:</(?P=tag)>|\Z)
    | (?P<unopened> </(?:{_NAME})> )""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)


def without_reasoning(text: str, *, finished: bool = True) -> str:
    """Keep what is meant for the reader. Until `finished`, hold back what may become a tag."""
    shown, end = "", 0
    for found in _CODE_OR_REASONING.finditer(text):
        # Some chat templates open the block in the prompt, so only its end is seen.
        shown = (
            "" if found["unopened"] else shown + text[end : found.start()] + (found["code"] or "")
        )
        end = found.end()
    shown += text[end:]
    before, bracket, tail = shown.rpartition("<")
    if bracket and not finished and any(tag.startswith(tail.lower().lstrip("/")) for tag in _TAGS):
        shown = before
    return shown.strip()
