"""What a long file costs, whether others wait for it, and how soon one is refused."""

import asyncio
import io
import random
import statistics
import sys
import tempfile
import time
import zipfile
from collections.abc import Awaitable, Callable
from pathlib import Path

import pptx

from rapport_bots.files import limits, parser
from rapport_service.embedded.postgres import embedded_postgres
from tests import samples
from tests.conftest import SECRET_KEY
from tests.fakes.model import FakeModel
from tests.fakes.slack import FakeSlack
from tests.running import idle, serving

LINES = 1_200, 12_000  # of about 75 characters: the longer file is just within the limit
PAGE_LINES = 40
MODEL_SECONDS = 0.2  # far quicker than a real one, so that any wait shows
QUESTIONS = 12
# Runs a command, and prints its processor seconds and peak memory. A child of this process would
# inherit its peak.
MEASURE = """import resource, subprocess, sys
output = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, check=True).stdout
assert b"not read" not in output and len(output) > 50_000
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / (2**20 if sys.platform == "darwin" else 1024))
"""


def lines_of(count: int) -> list[str]:
    chance = random.Random(1)
    words = ["".join(chance.choices("abcdefghilmnoprstu", k=6)) for _ in range(5_000)]
    return [" ".join(chance.choices(words, k=10)) + f" {number}." for number in range(count)]


def _pages(lines: list[str]) -> list[str]:
    return ["\n".join(lines[at : at + PAGE_LINES]) for at in range(0, len(lines), PAGE_LINES)]


def _deck(lines: list[str]) -> bytes:
    deck = pptx.Presentation()
    for page in _pages(lines):
        deck.slides.add_slide(deck.slide_layouts[5]).shapes.title.text = page
    deck.save(saved := io.BytesIO())
    return saved.getvalue()


MAKERS: dict[str, Callable[[list[str]], bytes]] = {
    ".pdf": lambda lines: samples.pdf(*_pages(lines)),
    ".docx": lambda lines: samples.word(*lines),
    ".xlsx": lambda lines: samples.workbook(Data=[line.split() for line in lines]),
    ".pptx": _deck,
    ".html": lambda lines: "".join(f"<p>{line}</p>" for line in lines).encode(),
    ".csv": lambda lines: "\r\n".join(["café", *lines]).replace(" ", ";").encode("cp1252"),
}


async def run(data: Path | None = None) -> None:
    """Print two tables. It needs no data: the files are generated."""
    print("| Parsing | Processor seconds | Ratio | Peak MB | Ratio |\n|---|---|---|---|---|")
    for suffix, make in MAKERS.items():
        (short, small), (long, large) = [await _parse(make(lines_of(n)), suffix) for n in LINES]
        print(
            f"| `{suffix}` | {short:.2f}, {long:.2f} | {long / short:.1f} "
            f"| {small:.0f}, {large:.0f} | {large / small:.1f} |",
            flush=True,
        )
    with tempfile.TemporaryDirectory(prefix="rapport-bench-") as home:
        async with (
            embedded_postgres(Path(home)) as url,
            FakeModel() as model,
            FakeSlack(minute=0) as slack,
        ):
            model.answer = _after_a_while
            env = {"DATABASE_URL": url, "RAPPORT_SECRET_KEY": SECRET_KEY} | model.env | slack.env
            async with serving(env) as server:
                await slack.connected()
                await _turns(slack, lambda: idle(server.core.memory.db))


async def _parse(data: bytes, suffix: str) -> tuple[float, float]:
    command = (sys.executable, "-c", MEASURE, sys.executable, "-m", parser.__name__, suffix)
    child = await asyncio.create_subprocess_exec(*command, stdin=-1, stdout=-1)
    seconds, megabytes = map(float, (await child.communicate(data))[0].split())
    return seconds, megabytes


async def _after_a_while(request: object) -> str:
    await asyncio.sleep(MODEL_SECONDS)
    return "Noted."


async def _turns(slack: FakeSlack, settle: Callable[[], Awaitable[None]]) -> None:
    async def ask(user: str, *files: tuple[str, str, bytes]) -> float:
        start = time.perf_counter()
        said = await slack.say(user, slack.dm(user), "What does it say?", files=files)
        await slack.until(lambda: any(r.text == "Noted." for r in slack.replies_to(said)), 120)
        return time.perf_counter() - start

    def show(what: str, *seconds: float) -> None:
        median = statistics.median(seconds)
        print(f"| {what} | {len(seconds)} | {median:.2f} | {max(seconds):.2f} |", flush=True)

    ana, ben, cy, dan = map(slack.add_user, ("Ana", "Ben", "Cy", "Dan"))
    short, long = (("a.docx", "", MAKERS[".docx"](lines_of(count))) for count in LINES)
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("word/document.xml", b" ")
        archive.infolist()[0].file_size = limits.UNPACKED_BYTES + 1
    await ask(ben)  # loads the embedder
    await settle()

    print("\n| Reply | Replies | Median seconds | Longest |\n|---|---|---|---|")
    show("to Ben, alone", *[await ask(ben) for _ in range(QUESTIONS)])
    show("to a file of 26 MiB", await ask(dan, ("a.pdf", "", bytes(26 * limits.MB))))
    show("to one that unpacks to over 500 MiB", await ask(dan, ("a.docx", "", packed.getvalue())))
    show("to the shorter Word file", await ask(cy, short))
    reading, meanwhile = asyncio.create_task(ask(ana, long)), []
    while not reading.done():
        meanwhile.append(await ask(ben))
    show("to the longer", await reading)
    show("to Ben, while that is read and stored", *meanwhile)
    show("to Ben, while it is indexed", *[await ask(ben) for _ in range(QUESTIONS)])
    show("to a second question about it", await ask(ana))


if __name__ == "__main__":
    asyncio.run(run())
