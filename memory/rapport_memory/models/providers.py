"""LangChain's chat model for each provider.

The packages are imported on first use. Each takes seconds, two are extras, and many commands
never call a model.
"""

import re
from contextlib import AsyncExitStack
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from langchain_core.language_models import BaseChatModel

from rapport_memory.models.config import ModelConfig, Provider
from rapport_memory.models.errors import ModelError

OPENAI_URL = "https://api.openai.com/v1"

# Without storage, a model's reasoning can only come back with the next request in this form.
_ENCRYPTED_REASONING = ["reasoning.encrypted_content"]
_UNREASONING = re.compile(r"gpt-[34]|chatgpt|-chat")  # among the models that LangChain lacks


def build_clients(config: ModelConfig, stack: AsyncExitStack) -> list[BaseChatModel]:
    """Make the client to use, followed by those to try if the endpoint asks for another API.

    None of them retries by itself. `stack` closes their connections.
    """
    build = {Provider.ANTHROPIC: _anthropic, Provider.GOOGLE: _google}.get(config.provider, _openai)
    try:
        return build(config, stack)
    except ImportError:
        if build is _openai:  # always installed, but its HTTP library needs more for such a proxy
            raise ModelError("A SOCKS proxy is set. Run `pip install socksio`.") from None
        extra = config.provider.replace("_", "-")
        raise ModelError(
            f"RAPPORT_MODEL={config.provider}:… needs one more package. In Rapport's environment, "
            f"run `pip install langchain-{extra}`."
        ) from None
    except (ValueError, TypeError):  # the message could quote a key
        raise ModelError(
            f"The model cannot be set up. Check {config.provider.key_setting} and "
            "RAPPORT_MODEL_OPTIONS."
        ) from None


def _openai(config: ModelConfig, stack: AsyncExitStack) -> list[BaseChatModel]:
    import openai

    from rapport_memory.models.compatible import CompatibleChatOpenAI

    http = openai.DefaultAsyncHttpxClient()
    stack.push_async_callback(http.aclose)
    url = urlsplit(config.base_url or OPENAI_URL)
    is_openai = config.provider is Provider.OPENAI
    fields: dict[str, Any] = {
        "model": config.name,
        "base_url": url._replace(query="").geturl(),  # the SDK would append its path to a query
        "default_query": dict(parse_qsl(url.query, keep_blank_values=True)),
        "api_key": config.api_key or "none",
        "sends_key": bool(config.api_key),
        "timeout": config.timeout,  # between any two bytes, so keep-alive comments count
        "stream_chunk_timeout": None,
        "max_retries": 0,
        "http_async_client": http,
        "openai_proxy": None,
        "use_responses_api": is_openai,
    }
    first = CompatibleChatOpenAI.with_options(fields, config.options)
    chat = first.model_copy(update={"use_responses_api": False})
    # OpenAI refuses the request for encrypted reasoning where a model does not reason.
    reasons = (first.profile or {}).get("reasoning_output", not _UNREASONING.search(config.name))
    responses = first.model_copy(
        update={
            "use_responses_api": True,
            "store": first.store or False,
            "include": first.include or (_ENCRYPTED_REASONING if reasons else None),
        }
    )
    # On Chat Completions, OpenAI's newer models take tools only with their reasoning off.
    unreasoning = chat.model_copy(update={"reasoning_effort": "none"})
    both = [responses, chat] if first.use_responses_api else [chat, responses]
    return [*both, unreasoning]


def _anthropic(config: ModelConfig, stack: AsyncExitStack) -> list[BaseChatModel]:
    import anthropic
    from langchain_anthropic import ChatAnthropic

    http = anthropic.DefaultAsyncHttpxClient()
    stack.push_async_callback(http.aclose)
    own = {
        "api_key": config.api_key or "none",  # a gateway may need none, but the SDK insists
        "timeout": config.timeout,
        "stream_chunk_timeout": None,
        "http_async_client": http,
    }
    return [ChatAnthropic(**_common(config) | own | dict(config.options))]


def _google(config: ModelConfig, stack: AsyncExitStack) -> list[BaseChatModel]:
    from langchain_google_genai import ChatGoogleGenerativeAI

    # It gets no timeout, which its SDK would apply to the whole answer, and counts the first try.
    client = ChatGoogleGenerativeAI(**_common(config) | {"max_retries": 1} | dict(config.options))
    stack.push_async_callback(client.aclose)
    return [client]


def _common(config: ModelConfig) -> dict[str, Any]:
    given = {"model": config.name, "api_key": config.api_key, "base_url": config.base_url}
    return {name: value for name, value in given.items() if value} | {
        "max_retries": 0,
        "require_finish_signal": False,  # `read_stream` checks, and can name a blocked prompt
    }
