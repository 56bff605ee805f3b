import hashlib
import random

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from rapport_memory.errors import RapportError
from rapport_service.embedded.download import download

CONTENT = random.Random(0).randbytes(300_000)
DIGEST = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
async def hub(tmp_path):
    """A file server that records the range of each request."""
    (tmp_path / "original").write_bytes(CONTENT)

    async def serve(request):
        server.ranges.append(request.headers["Range"])
        match request.path:
            case "/weights":
                return web.FileResponse(tmp_path / "original")
            case "/no-ranges":
                return web.Response(body=CONTENT)
            case "/cut":
                response = web.StreamResponse(headers={"Content-Length": str(len(CONTENT))})
                await response.prepare(request)
                await response.write(CONTENT[:1000])
                request.transport.close()
                return response
        raise web.HTTPNotFound

    application = web.Application()
    application.router.add_get("/{name}", serve)
    async with TestServer(application) as server:
        server.ranges = []
        yield server


@pytest.mark.parametrize("route", ["/weights", "/no-ranges"])
@pytest.mark.parametrize("kept", [0, 1000, len(CONTENT)])
async def test_download_goes_on_where_it_stopped_and_happens_once(hub, tmp_path, route, kept):
    (tmp_path / "file.partial").write_bytes(CONTENT[:kept])

    for _ in range(2):
        await download(str(hub.make_url(route)), tmp_path / "file", DIGEST)

    assert (tmp_path / "file").read_bytes() == CONTENT
    assert hub.ranges == [f"bytes={kept}-"]


@pytest.mark.parametrize(("route", "cause"), [("/cut", "Payload"), ("/gone", "HTTP 404")])
async def test_failed_download_names_its_cause_and_can_be_repeated(hub, tmp_path, route, cause):
    with pytest.raises(RapportError, match=cause):
        await download(str(hub.make_url(route)), tmp_path / "file", DIGEST)
    assert not (tmp_path / "file").exists()

    await download(str(hub.make_url("/weights")), tmp_path / "file", DIGEST)
    assert (tmp_path / "file").read_bytes() == CONTENT


async def test_damaged_download_is_thrown_away(hub, tmp_path):
    (tmp_path / "file.partial").write_bytes(b"rubbish")

    with pytest.raises(RapportError, match="damaged"):
        await download(str(hub.make_url("/weights")), tmp_path / "file", DIGEST)
    assert not list(tmp_path.glob("file*"))
