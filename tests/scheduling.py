"""The pytest plugin that decides which test process runs which file, and in what order."""

import pytest
from xdist.scheduler import LoadFileScheduling

# These share a process, so that only one spends seconds on importing Anthropic's and Google's SDKs.
EVERY_PROVIDER = (
    "tests/models/",
    "tests/journeys/test_endings.py",
    "tests/journeys/test_recordings.py",
    "tests/bots/mcp/test_catalog.py",
)
# These start first, so that no process is left alone with one of them at the end.
SLOWEST = (
    "tests/test_packaging.py",
    "tests/graph/test_window.py",
    "tests/journeys/",
    "tests/upgrade/",
    "tests/service/",
    "tests/privacy/",
    "tests/test_",
    "tests/graph/",
    "tests/memory/",
    "tests/bots/slack/",
)


class FileScheduling(LoadFileScheduling):
    def _split_scope(self, nodeid):
        return "providers" if nodeid.startswith(EVERY_PROVIDER) else super()._split_scope(nodeid)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    return FileScheduling(config, log) if config.getvalue("dist") == "loadfile" else None


def pytest_collection_modifyitems(items):
    order = EVERY_PROVIDER + SLOWEST
    items.sort(key=lambda item: [not item.nodeid.startswith(path) for path in order])
