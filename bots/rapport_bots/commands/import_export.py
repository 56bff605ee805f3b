"""`/memory export` and `/memory import`, for a person's own memory."""

import asyncio
import io
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from zipfile import ZIP_DEFLATED, ZipFile

from rapport_bots.access.control import AccessControl
from rapport_bots.access.limits import RateLimits
from rapport_bots.commands.subcommand import Invocation, Subcommand
from rapport_bots.platform.cards import Caller, Card, CommandSpec
from rapport_bots.platform.client import PlatformClient
from rapport_bots.platform.errors import PlatformError
from rapport_bots.registry import traits_of
from rapport_memory.errors import RapportError
from rapport_memory.refs import Platform, RoomRef
from rapport_memory.transfer import Exporter, Importer, ImportEstimate
from rapport_memory.transfer.limits import MIB

NAME = "rapport-memory"
MAX_UPLOAD_BYTES = 50 * MIB
MAX_SENT_BYTES = 10 * MIB - 2**16  # Discord's limit covers the whole request


class ImportExportCommands:
    def __init__(
        self,
        importer: Importer,
        exporter: Exporter,
        clients: Mapping[Platform, PlatformClient],
        access: AccessControl,
        limits: RateLimits,
    ) -> None:
        self._importer = importer
        self._exporter = exporter
        self._clients = clients
        self._access = access
        self._limits = limits
        self._one_file = asyncio.Lock()  # an upload is held in memory, never on disk

    @property
    def subcommands(self) -> list[Subcommand]:
        return [
            Subcommand(
                CommandSpec("export", "Get everything held about you, as a file"), self._export
            ),
            Subcommand(
                CommandSpec(
                    "import", "Bring in a Rapport, ChatGPT or Claude export", takes_file=True
                ),
                self._import,
            ),
        ]

    async def _export(self, request: Invocation) -> Card:
        """Anyone may: no block or limit keeps a person from their own memory."""
        account, platform = request.account, request.caller.thread.platform
        content = b"".join([page async for page in self._exporter.export(account)])
        files = await asyncio.to_thread(_split_for_upload, content)
        try:
            for name, piece in files.items():
                await self._clients[platform].send_file(account.ref, name, piece)
        except PlatformError as error:
            fix = "Allow direct messages from me, and try again."
            if platform is Platform.LOCAL:
                fix = "Start the chat in a folder that you can write to."
            raise RapportError(f"The file could not be sent ({error}). {fix}") from None
        where = "saved" if platform is Platform.LOCAL else "sent to our DM"
        footer = "It is not encrypted, and forgetting does not reach it."
        if len(files) > 1:
            footer += f" Join its {len(files)} pieces in order, with cat or 7-Zip, to open it."
        return Card(f"Everything that I hold about you has been {where}.", footer=footer)

    async def _import(self, request: Invocation) -> Card:
        caller, account = request.caller, request.account
        how = traits_of(caller.thread.platform).how_to_import
        if not await self._access.admits(account.ref, caller.thread, caller.roles):
            return Card("You may not import here. /memory show, export and forget still work.")
        if caller.thread.room != RoomRef.direct(account.ref):
            return Card("Imports work only in our DM, where nobody else sees the file.", footer=how)
        if len(caller.attachments) != 1:
            return Card("I need one file: an export of Rapport, ChatGPT or Claude.", footer=how)
        if account.paused:
            return Card("Your memory is paused. Type /memory resume first.")
        if not await self._limits.may_spend(account.id):
            return Card("Today's allowance is used up. Send the file again after midnight UTC.")
        if await self._limits.admit(account, caller.thread, datetime.now(UTC)):
            return Card("You're writing faster than I allow. Send the file again in a minute.")
        async with self._one_file:
            content = await self._download(request)
            imported = await self._importer.import_file(
                content, user=account.ref, announce=partial(self._announce, caller)
            )
        footer = "It stays private to you, and is searchable in a moment."
        return Card(str(imported), footer=footer if imported.messages or imported.facts else "")

    async def _announce(self, caller: Caller, estimate: ImportEstimate) -> None:
        footer = "They count towards any daily allowance." if estimate.model_calls else ""
        with suppress(PlatformError):  # a notice that is lost is no reason to lose the import
            card = Card(f"{estimate} Storing it now.", footer=footer)
            await self._clients[caller.thread.platform].send_ephemeral(
                caller.thread, caller.account, card
            )

    async def _download(self, request: Invocation) -> bytes:
        caller = request.caller
        [file] = caller.attachments
        if file.size > MAX_UPLOAD_BYTES:
            raise RapportError(
                f"That file is larger than {MAX_UPLOAD_BYTES // MIB} MiB. Zip its "
                "conversations.json alone, or ask the operator to import it."
            )
        try:
            client = self._clients[caller.thread.platform]
            return await client.download(caller.message, file, MAX_UPLOAD_BYTES)
        except PlatformError as error:
            raise RapportError(f"The file could not be fetched ({error}). Send it again.") from None


def _split_for_upload(content: bytes) -> dict[str, bytes]:
    """Fit an export into files that every platform takes: plain, zipped, or a ZIP in pieces."""
    if len(content) <= MAX_SENT_BYTES:
        return {f"{NAME}.jsonl": content}
    packed = io.BytesIO()
    with ZipFile(packed, "w", ZIP_DEFLATED) as archive:
        archive.writestr(f"{NAME}.jsonl", content)
    whole = packed.getvalue()
    if len(whole) <= MAX_SENT_BYTES:
        return {f"{NAME}.zip": whole}
    return {
        f"{NAME}.zip.{number:03}": whole[start : start + MAX_SENT_BYTES]
        for number, start in enumerate(range(0, len(whole), MAX_SENT_BYTES), 1)
    }
