"""The `rapport` command."""

import asyncio
import inspect
import os
import signal
import sys
from collections.abc import Coroutine
from enum import StrEnum
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from rapport_bots.registry import PLATFORMS
from rapport_memory.errors import RapportError
from rapport_memory.refs import Platform
from rapport_service.logs import log_for_command, trace_of
from rapport_service.shutdown import until_signalled

app = typer.Typer(
    help="A Slack and Discord assistant that remembers each person across threads.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
manifest = typer.Typer(help="Print what a platform needs to create the app.", no_args_is_help=True)
app.add_typer(manifest, name="manifest")

USER_HELP = f"A local name, {' or '.join(spec.user_format for spec in PLATFORMS.values())}."
User = Annotated[str, typer.Option(help=USER_HELP)]
Room = Annotated[str, typer.Option(help="dm, open:NAME, closed:NAME or external:NAME.")]
ME = "me"
PARTS = [*map(str, PLATFORMS), "worker", "clock"]
Part = StrEnum("Part", PARTS)  # type: ignore[misc]  # Typer takes its choices from an enum


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(version("rapport-bot"))
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


@app.command()
def chat(
    user: User = ME,
    room: Room = "dm",
    thread: Annotated[str | None, typer.Option(help="A thread to start or continue.")] = None,
    attach: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="A file for the first message.")
    ] = None,
) -> None:
    """Talk in this terminal. Piped input is a message or a /memory command a line."""
    from rapport_service.commands.chat import chat

    _run(chat(user, room, thread, attach or ()))


@app.command()
def serve(parts: Annotated[list[Part] | None, typer.Argument()] = None) -> None:
    """Run the named parts, or all that are configured."""
    from rapport_service.commands.serve import serve

    _run(serve(set(map(str, parts or ()))), stopping_is_normal=True)


@app.command("import")
def import_(
    file: Path,
    user: Annotated[str | None, typer.Option(help=f"Whose history it is. {USER_HELP}")] = None,
    room: Room = "dm",
    learn: Annotated[bool, typer.Option(help="Learn facts from the messages.")] = True,
) -> None:
    """Read in history. It takes exports of Slack, Discord, ChatGPT, Claude or Rapport, or JSONL."""
    from rapport_service.commands.transfer import import_file

    _run(import_file(file, user, room, learn=learn))


@app.command()
def search(
    query: Annotated[str | None, typer.Argument(help="Without one, read a query a line.")] = None,
    user: User = ME,
    room: Room = "dm",
    limit: Annotated[int, typer.Option(min=1, max=1000)] = 10,
    json: Annotated[bool, typer.Option("--json", help="Print a JSON line for each query.")] = False,
) -> None:
    """Show how recall ranks what someone may have in a room."""
    from rapport_service.commands.search import search

    _run(search(query, user, room, limit, as_json=json))


@app.command()
def mcp(user: User) -> None:
    """Serve someone's memory by MCP. The other agent uses standard input and output."""
    from rapport_service.commands.mcp import serve_memory

    _run(serve_memory(user), stopping_is_normal=True)


@app.command()
def export(user: User) -> None:
    """Write everything held about someone to standard output."""
    from rapport_service.commands.transfer import export

    _run(export(user))


@app.command()
def erase(
    user: User, yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False
) -> None:
    """Erase everything held about someone."""
    from rapport_service.commands.erase import erase

    _run(erase(user, confirmed=yes))


@app.command()
def migrate() -> None:
    """Create or upgrade the database's tables. Commands that use the data do so too."""
    from rapport_service.commands.maintenance import migrate

    _run(migrate())


@app.command()
def doctor() -> None:
    """Check the whole setup, and name the fix for each fault. It changes nothing."""
    from rapport_service.commands.doctor import doctor

    _run(doctor())


@app.command()
def stats(
    retry: Annotated[bool, typer.Option("--retry", help="Queue the failed jobs again.")] = False,
    days: Annotated[int, typer.Option(min=1, max=10_000, help="How far back, in days.")] = 14,
    top: Annotated[int, typer.Option(min=1, help="How many channels and people to list.")] = 10,
) -> None:
    """Count people, memories, jobs, tokens and thumbs."""
    from rapport_service.commands.stats import stats

    _run(stats(retry=retry, days=days, top=top))


@app.command()
def backup(file: Path) -> None:
    """Write the database to a new file, even while Rapport runs. The key is not in it."""
    from rapport_service.commands.maintenance import back_up

    _run(back_up(file))


@app.command()
def restore(file: Path) -> None:
    """Load a backup into an empty database."""
    from rapport_service.commands.maintenance import restore_backup

    _run(restore_backup(file))


@app.command()
def rotate_key() -> None:
    """Replace the secret key. A generated one is made anew; any other comes on standard input."""
    from rapport_service.commands.rotate_key import rotate_key

    _run(rotate_key())


def _add_manifest_command(platform: Platform) -> None:
    """Add `rapport manifest PLATFORM`, with the help and options of the registry's function."""
    function = PLATFORMS[platform].manifest

    def read_settings() -> object:
        from rapport_service.settings import load_platform_settings

        return load_platform_settings(platform)

    @wraps(function)
    def command(**options: object) -> None:
        _run(function(read_settings, **options))

    # Typer reads the options from the signature, which must not show the first parameter.
    vars(command)["__signature__"] = inspect.signature(partial(function, read_settings))
    manifest.command(str(platform))(command)


for _platform in PLATFORMS:
    _add_manifest_command(_platform)


def main() -> None:
    # Recall's matrices are small, and NumPy's spare threads would spin after each product.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    app(prog_name="rapport")


def _run(command: Coroutine[Any, Any, None], *, stopping_is_normal: bool = False) -> None:
    """Run a command until it ends or a signal stops it. A failure is told in one line."""
    from procrastinate.exceptions import ConnectorException

    from rapport_memory.db.database import DatabaseDown
    from rapport_memory.db.pool import DatabaseReadOnly
    from rapport_memory.encryption import WrongKey

    log_for_command()
    try:
        if (stopped_by := asyncio.run(until_signalled(command))) and not stopping_is_normal:
            sys.exit(128 + stopped_by)
    except WrongKey:
        from rapport_service.key_rotation import explain_wrong_key
        from rapport_service.settings import load_settings

        sys.exit(explain_wrong_key(load_settings()))
    except (RapportError, DatabaseReadOnly) as error:
        sys.exit(str(error))
    except (DatabaseDown, ConnectorException):
        sys.exit("The connection to the database was lost. Check that PostgreSQL is running.")
    except BrokenPipeError:  # as from `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except Exception as error:  # its message could quote someone, so only its place is shown
        sys.exit(f"Rapport failed with {type(error).__name__}, at {' > '.join(trace_of(error))}")
