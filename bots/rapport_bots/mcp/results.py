"""What a tool returned, as text for the model."""

import json

from mcp.types import (
    AudioContent,
    CallToolResult,
    ContentBlock,
    EmbeddedResource,
    ImageContent,
    ResourceLink,
    TextContent,
    TextResourceContents,
)

from rapport_memory.text import clean

MOST_CHARACTERS = 200_000  # more than a prompt has room for, and little enough to measure quickly


def result_text(result: CallToolResult) -> str:
    """Give the text, and name the parts that are not text."""
    parts = [text for block in result.content if (text := _block_text(block)).strip()]
    if result.structured_content is not None and not _is_repeated(result):
        parts.append(json.dumps(result.structured_content, ensure_ascii=False))
    text = "\n".join(parts)
    if (over := len(text) - MOST_CHARACTERS) > 0:
        text = f"{text[:MOST_CHARACTERS]}\n[The last {over:,} characters are left out.]"
    if result.is_error:
        return error_text(text)
    return clean(text) or "The tool ran, and returned nothing."


def error_text(message: str) -> str:
    return clean(f"The tool reported an error: {message or 'it gave no reason.'}")


def _block_text(block: ContentBlock) -> str:
    match block:
        case TextContent():
            return block.text
        case ImageContent() | AudioContent():
            return f"[The tool also returned an {block.type} file ({block.mime_type}), not shown.]"
        case ResourceLink():
            return f"[A link to {block.name}: {block.uri}] {block.description or ''}".strip()
        case EmbeddedResource(resource=TextResourceContents() as resource):
            return f"[The resource {resource.uri}:]\n{resource.text}"
        case EmbeddedResource():
            return f"[The tool also returned the binary resource {block.resource.uri}, not shown.]"


def _is_repeated(result: CallToolResult) -> bool:
    """Most servers give their data twice: as JSON in the text, or the text under a single key."""
    texts = [block.text for block in result.content if isinstance(block, TextContent)]
    if not texts:
        return False
    forms: list[object] = ["\n".join(texts), texts]
    try:
        values = list(map(json.loads, texts))
        forms += [values, values[0]]
    except ValueError:
        pass
    data = result.structured_content
    is_wrapped = isinstance(data, dict) and len(data) == 1
    return data in forms or (is_wrapped and next(iter(data.values())) in forms)
