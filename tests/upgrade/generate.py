"""Run release c3c3874 with its own tests' fakes, and keep what it stores.

    git worktree add ../release c3c3874
    PYTHONPATH=../release .venv/bin/python tests/upgrade/generate.py NEW_FOLDER

The imports below are the release's. The folder gets:

    database.backup           the whole database, written by `rapport backup`
    exports/NAME.jsonl        `rapport export` of each person whom no waiting work concerns
    before_forgetting.jsonl   Ana's export from before she had something erased
    seen.json                 what `/memory show` listed, and messages that the platforms still hold

`format_1/` is such a folder. If a test needs more in it, add to this script and run it against the
same release: a file that later code wrote proves nothing. Then wait five minutes before you test:
for so long the stopped worker keeps its claim on the message that it was learning from.
"""

import asyncio
import json
import os
import re
import sys
import tempfile
from contextlib import asynccontextmanager, redirect_stdout
from pathlib import Path

import platforms as ids
from platforms import ADMIN, ANA, ANA_ON_DISCORD, BEN, CY, DAN, EVE, FAY, GENERAL, GUS, LOBBY
from service.commands.transfer import export, import_file

from rapport import open_store
from tests.conftest import new_database, pytest_configure
from tests.fakes.learning import scripted_learning
from tests.fakes.model import FakeModel
from tests.memory.transfer.conftest import jsonl, line
from tests.postgres import ThrowawayPostgres
from tests.running import ROOT, idle, rapport, serving, until


class Release:
    def __init__(self, folder, env, model, slack, discord):
        self.folder, self.env, self.model = folder, env, model
        self.slack, self.discord = slack, discord
        self.seen = {"facts": {}, "messages": {}}

    async def store_everything(self):
        await self.run("chat", input="I play the oboe.\n/memory remember My bike is green\n")
        async with open_store() as store:
            await store.aput(
                ("me", "facts"), "tea", {"text": "I drink oolong", "kind": "preference"}
            )
            await store.aput(("me", "episodes"), "trip", {"text": "The ferry left at dawn."})
        async with self.serving("slack", "discord", "worker"):
            await self.facts_and_shares()
            await self.threads()
            await self.administration()
            await self.erasures()
            await self.list_facts()
            await self.leave_unlearned()
        for name, account in ids.ACCOUNTS.items():
            await self.export(account, f"exports/{name}.jsonl")
        async with self.serving("slack", "discord", "clock"):
            await self.leave_waiting()
        await self.run("backup", self.folder / "database.backup")
        (self.folder / "seen.json").write_text(json.dumps(self.seen, indent=2) + "\n")

    async def facts_and_shares(self):
        slack, discord, dm = self.slack, self.discord, self.slack.dm(ANA)
        for text in ("I live in Oslo.", "I moved to Porto.", "I am vegan.", "My salary is 91000."):
            await self.ask(slack, ANA, dm, text)
        await self.ask(slack, ANA, GENERAL, "Call me Nita. I like short answers.")
        await self.ask(slack, ANA, ids.PRIVATE, "I am planning a surprise party.")
        await slack.command(ANA, dm, "/memory remember My cat is called Příšerka 🐈")
        await slack.command(ANA, dm, f"/memory pin {await self.number_of('My cat')}")
        await slack.command(ANA, dm, f"/memory share {await self.number_of('I am vegan')}")

        await self.ask(discord, ANA_ON_DISCORD, discord.dm(ANA_ON_DISCORD), "I keep bees.")
        offer = await slack.command(ANA, dm, "/memory link")
        code = re.search(r"link (\w+-\w+)", offer.text)[1]
        await discord.command(ANA_ON_DISCORD, LOBBY, f"/memory link {code}")

        await self.ask(discord, EVE, discord.dm(EVE), "I collect fossils.")
        await self.ask(discord, EVE, LOBBY, "I work as a baker.")
        await discord.press(EVE, await discord.command(EVE, LOBBY, "/memory share all"), "Share")

    async def threads(self):
        slack = self.slack
        self.model.plain = "They settled on Tromsø for the offsite."
        root = await self.ask(slack, BEN, GENERAL, "Where should the offsite be?")
        self.note("summarised", root)
        while not any(request.kind == "plain" for request in self.model.requests):
            await self.ask(slack, BEN, GENERAL, "Some thoughts: " + "and so on, " * 60, thread=root)
        await self.ask(slack, BEN, GENERAL, "Put the sauna on the agenda.", thread=root)
        assert "Tromsø" in self.model.prompts[-1].text

        files = [("plan.txt", "text/plain", b"The launch is on the ninth of March.")]
        self.note("with_file", await self.ask(slack, BEN, ids.RANDOM, "Read this", files=files))

    async def administration(self):
        slack = self.slack
        await slack.command(ADMIN, GENERAL, "/rapport note add The VPN is at vpn.example.com")
        await self.ask(slack, CY, GENERAL, "I sell watches.")
        await slack.command(CY, GENERAL, "/memory pause")
        await slack.command(ADMIN, GENERAL, f"/rapport block <@{CY}>")
        await self.ask(slack, GUS, slack.dm(GUS), "I race pigeons.")
        await slack.change_user(GUS, deleted=True)

    async def erasures(self):
        slack, discord, dm = self.slack, self.discord, self.slack.dm(ANA)
        self.note("forgotten", await self.ask(slack, ANA, dm, "My locker is ZEBRA-41."))
        await self.export(ids.ACCOUNTS["ana"], "before_forgetting.jsonl")
        number = await self.number_of("My locker")
        await slack.press(ANA, await slack.command(ANA, dm, f"/memory forget {number}"), "Forget")

        deleted = await self.ask(discord, EVE, discord.dm(EVE), "My nickname was QUOKKA.")
        self.note("deleted", deleted)
        await discord.delete(deleted)
        await self.ask(discord, EVE, discord.dm(EVE), "Thanks")

    async def list_facts(self):
        slack, discord = self.slack, self.discord
        for fake, user in ((slack, ANA), (discord, EVE)):
            shown = await fake.command(user, fake.dm(user), "/memory show")
            self.seen["facts"][user] = re.findall(r"(?m)^\W*(\d+)\\?\. (.+)$", shown.text)

    async def leave_unlearned(self):
        """Have a message answered, and its learning still under way when the worker stops."""
        learning = asyncio.Event()

        async def never(request):
            learning.set()
            await asyncio.Event().wait()

        self.model.structured = never
        said = await self.slack.say(DAN, self.slack.dm(DAN), "I speak Basque.")
        await self.slack.until(lambda: self.slack.replies_to(said) and learning.is_set())

    async def leave_waiting(self):
        """With no worker: two turns with payloads, a command, and a job of each name."""
        slack, discord = self.slack, self.discord
        root = await slack.say(BEN, ids.RANDOM, "The deploy is on Friday.")
        files = [("clip.mp4", "video/mp4", b"not a film")]
        asked = await slack.say(DAN, ids.RANDOM, "When?", thread=root, mention=True, files=files)
        self.note("unread_root", root)
        self.note("waiting_on_slack", asked)
        self.note(
            "command", await slack.say(DAN, slack.dm(DAN), "memory remember I row on Sundays")
        )
        asked = await discord.say(FAY, discord.dm(FAY), "Is it so?", forwarded="Owls cannot blink.")
        self.note("waiting_on_discord", asked)
        history = Path("history.jsonl")
        history.write_bytes(jsonl(line("1", "The kiln is still warm.")))  # noqa: ASYNC240
        await import_file(history, "hal", "dm", learn=False)  # queues `digest`

        async def is_all_queued():
            async with self.db.connection() as conn:
                jobs = set(await conn.column("SELECT task_name FROM procrastinate_jobs"))
                turns = await conn.value("SELECT count(*) FROM turns WHERE extras IS NOT NULL")
            return turns == 3 and jobs == {"answer", "check_rooms", "digest", "expire"}

        await until(is_all_queued, 10)

    @asynccontextmanager
    async def serving(self, *parts):
        async with serving(self.env, *parts) as server:
            self.db = server.core.memory.db
            await self.slack.connected()
            await self.discord.connected()
            yield

    async def ask(self, fake, user, channel, text, **how):
        said = await fake.say(user, channel, text, mention=channel != fake.dm(user), **how)
        await fake.until(lambda: fake.replies_to(said))
        await idle(self.db)
        return said

    async def number_of(self, fact):
        shown = await self.slack.command(ANA, self.slack.dm(ANA), "/memory show")
        return re.search(rf"(\d+)\. {fact}", shown.text)[1]

    def note(self, name, message):
        self.seen["messages"][name] = {
            "key": message.key,
            "channel": message.channel,
            "user": getattr(message, "user", None) or message.author,
            "text": message.text,
            "thread": message.thread,
        }

    async def export(self, account, name):
        with (self.folder / name).open("w") as file, redirect_stdout(file):
            await export(account)

    async def run(self, *arguments, input=""):
        finished = await rapport(self.env, *arguments, cwd=Path.cwd(), input=input)
        assert finished.code == 0, finished.err


async def main(folder):
    async with ThrowawayPostgres() as postgres, FakeModel() as model, ids.open_platforms() as fakes:
        model.structured = scripted_learning
        with new_database(postgres.url) as (_, url):
            env = {"DATABASE_URL": url, "RAPPORT_SECRET_KEY": ids.SECRET_KEY}
            env |= {"RAPPORT_LINKING": "true", **model.env, **fakes[0].env, **fakes[1].env}
            os.environ.update(env)
            await Release(folder, env, model, *fakes).store_everything()


if __name__ == "__main__":
    if Path(__file__).resolve().is_relative_to(ROOT.resolve()):
        sys.exit("Put the release's checkout on PYTHONPATH.")
    output = Path(sys.argv[1]).resolve()
    (output / "exports").mkdir(parents=True)
    pytest_configure()  # drops the developer's own settings
    with tempfile.TemporaryDirectory() as elsewhere:  # and their `.env`
        os.chdir(elsewhere)
        asyncio.run(main(output))
