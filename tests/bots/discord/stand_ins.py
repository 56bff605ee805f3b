"""Stand-ins for the core, on the far side of the adapter."""

from rapport_bots.platform.cards import Button, Card, Choice, CommandSpec
from tests.bots.no_catch_up import NoCatchUp


class Recorder:
    """Keeps what it is told. While `down`, it fails as a lost database would."""

    catch_up = NoCatchUp

    def __init__(self):
        self.calls, self.known_spaces = [], []
        self.down, self.failures, self.poison = False, 0, None

    def of(self, name):
        return [args[0] if len(args) == 1 else args for kind, args in self.calls if kind == name]

    @property
    def texts(self):
        return [message.text for message in self.of("received")]

    def _reach_database(self, *args):
        if self.down or (self.poison and self.poison in repr(args)):
            self.failures += 1
            raise ConnectionError(f"could not store {args}")

    async def spaces(self, platform):
        self._reach_database()
        return self.known_spaces

    def __getattr__(self, name):
        async def record(*args):
            self._reach_database(*args)
            self.calls.append((name, args))

        return record


class Echo:
    """A command that shows what it was given, or a card that a test sets."""

    summary = "Look at what the bot remembers"
    usages = (
        CommandSpec("show", "Show it", "words"),
        CommandSpec("forget", "Forget something", "number or words", required=True),
        CommandSpec("import", "Bring a history in", takes_file=True),
        CommandSpec("help", "List the commands"),
    )

    def __init__(self, name):
        self.name, self.callers, self.card, self.before = name, [], None, None

    async def run(self, caller, text):
        self.callers.append(caller)
        if self.before:
            await self.before()
        return self.card or Card(f"ran {text}", buttons=(Button("Yes", f"{self.name}:yes:7"),))

    async def press(self, caller, action):
        self.callers.append(caller)
        return Card(f"pressed {action}")

    async def complete(self, caller, subcommand, typed):
        return [Choice(f"{subcommand} {typed} " + "x" * 200, str(n)) for n in range(40)]
