"""Fetch an attachment. The request carries the bot's token, so it goes to Slack's hosts only."""

from contextlib import suppress
from urllib.parse import urljoin

import aiohttp

from rapport_bots.platform.errors import PermanentError
from rapport_bots.slack.api import Json, SlackApi, error_for_response, platform_errors

HOSTS = ("files", "files-origin")  # Enterprise Grid redirects to the second
MAX_REDIRECTS = 3
TIMEOUT = aiohttp.ClientTimeout(total=600, connect=15, sock_read=30)


async def with_file_info(api: SlackApi, message: Json) -> Json:
    """Complete a message's files, which in a shared channel come as bare ids."""
    files = list(message.get("files", ()))
    for at, file in enumerate(files):
        if file.get("file_access") == "check_file_info":
            # If this is refused, so is its download, and then the asker is told.
            with suppress(PermanentError):
                files[at] = (await api.files_info(file=file["id"]))["file"]
    return message | {"files": files}


async def download(api: SlackApi, key: str, limit: int) -> bytes:
    """Fetch the file with this id. Raise `PermanentError` if it has more than `limit` bytes."""
    file = (await api.files_info(file=key))["file"]
    if file.get("size", 0) > limit:
        raise PermanentError("file_too_large")
    if file.get("is_external"):  # such as a Google document
        raise PermanentError("external_file")
    # For a PDF, `url_private` redirects to a viewer on another domain.
    url = file.get("url_private_download") or file.get("url_private") or ""
    return await fetch(api, url, file.get("mimetype"), limit)


async def fetch(api: SlackApi, url: str, media_type: str | None, limit: int) -> bytes:
    headers = {"Authorization": f"Bearer {api.token}"}
    for _ in range(1 + MAX_REDIRECTS):
        if not any(api.config.trusts(url, host) for host in HOSTS):
            raise PermanentError("foreign_file_host")
        with platform_errors():
            async with api.http.get(
                url, headers=headers, allow_redirects=False, timeout=TIMEOUT, proxy=api.proxy
            ) as response:
                if response.status not in (301, 302, 303, 307, 308):
                    return await _content(response, media_type, limit)
                url = urljoin(url, response.headers.get("Location", ""))
    raise PermanentError("too_many_redirects")


async def _content(response: aiohttp.ClientResponse, media_type: str | None, limit: int) -> bytes:
    if response.status != 200:
        raise error_for_response(response.status, response.headers)
    if response.content_type == "text/html" != media_type:  # Slack's sign-in page
        raise PermanentError("file_access_denied")
    content = bytearray()
    async for chunk in response.content.iter_any():
        content += chunk
        if len(content) > limit:
            raise PermanentError("file_too_large")
    return bytes(content)
