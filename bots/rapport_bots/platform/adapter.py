"""What a platform's package gives the registry: a description, and a way to load its adapter."""

from collections.abc import Callable, Coroutine, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from rapport_bots.platform.cards import CommandHandler
from rapport_bots.platform.client import Listener, PlatformClient
from rapport_bots.platform.events import EventSink
from rapport_bots.platform.findings import Finding
from rapport_bots.platform.traits import Traits

if TYPE_CHECKING:
    from rapport_bots.platform.exports import WorkspaceExport
    from rapport_memory.transfer.files import Member

ClientT = TypeVar("ClientT", bound=PlatformClient)


class Adapter(Protocol[ClientT]):
    """Builds one platform's parts from the operator's settings."""

    async def check(self, *, listens: bool, has_allow_list: bool) -> list[Finding]:
        """Ask the platform about the setup, and change nothing.

        `listens` is False in a process that only replies, and so needs no way to get events.
        """

    def client(self) -> AbstractAsyncContextManager[ClientT]:
        """Make the sending side. Opening it makes no request, so it works during an outage."""

    def listener(
        self, client: ClientT, events: EventSink, commands: Sequence[CommandHandler]
    ) -> Listener: ...

    async def read_export(
        self, members: Sequence["Member"], client: ClientT | None
    ) -> "WorkspaceExport":
        """List the rooms in the files of an export. Refuse one of a space that is not the bot's."""


@dataclass(frozen=True, kw_only=True)
class PlatformSpec:
    """A registry entry. Even `rapport --help` imports these, so their modules import no SDK.

    `manifest` is the command `rapport manifest NAME`, and its docstring is the help. It is given
    a function that reads the settings. Its other parameters are Typer options.
    """

    traits: Traits
    tokens: tuple[str, ...]  # setting any of these variables turns it on; the first is required
    load: Callable[[Any], Adapter[Any]]  # takes the settings, and imports the SDK
    manifest: Callable[..., Coroutine[Any, Any, None]]
    id_pattern: str  # matches the id of a space, channel, role or person
    user_format: str  # how an account is written; each word in capitals stands for an id
    where_ids_are: str  # a clause that tells an operator where to find ids
