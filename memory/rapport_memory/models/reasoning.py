"""Some models think aloud between tags before they answer. Nobody should read that."""

import re

_TAGS = ("think", "thinking", "thought", "reasoning")
_LEADING = re.compile(rf"(?:\s*<({'|'.join(_TAGS)})>.*?(?:</\1>|\Z))+", re.DOTALL | re.IGNORECASE)
# Some chat templates open the block in the prompt, so only its end is seen. An answer that talks
# about the tag has it in code, or has a space or a quote beside it.
_UNOPENED_END = re.compile(r"""(?<![ `"'(])</think>(?![`"')])""")


def without_reasoning(text: str, *, finished: bool = True) -> str:
    """Remove the reasoning that leads a reply. Until `finished`, hold back what may become it."""
    if leading := _LEADING.match(text):
        text = text[leading.end() :]
    elif end := _UNOPENED_END.search(text):
        before = text[: end.start()]
        if "<think>" not in before and before.count("`") % 2 == 0:
            text = text[end.end() :]
    text = text.strip()
    may_be_tag = not finished and any(f"<{tag}>".startswith(text[:20].lower()) for tag in _TAGS)
    return "" if may_be_tag else text
