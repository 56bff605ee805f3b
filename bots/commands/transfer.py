"""`/memory export` and `/memory import`: people carry their own memory out and in."""

import asyncio
import io
from collections.abc import Mapping
from zipfile import ZIP_DEFLATED, ZipFile

from bots.cards import Card, Usage
from bots.commands.subcommand import Request, Subcommand
from bots.platform import Client, PlatformError
from memory.errors import RapportError
from memory.refs import Platform, RoomRef
from memory.transfer import Exporter, Importer
from memory.transfer.limits import MIB

NAME = "rapport-memory"
MAX_UPLOAD_BYTES = 50 * MIB
MAX_SENT_BYTES = 10 * MIB - 2**16  # Discord's limit covers the whole request

HOW_TO_IMPORT = {
    Platform.SLACK: "Send me the file in our DM, with the message: memory import",
    Platform.DISCORD: "Type /memory import in our DM, and attach the file to it.",
    Platform.LOCAL: "Leave the chat and run: rapport import FILE --user NAME",
}


class Transfer:
    def __init__(
        self, importer: Importer, exporter: Exporter, clients: Mapping[Platform, Client]
    ) -> None:
        self._importer = importer
        self._exporter = exporter
        self._clients = clients
        self._one_file = asyncio.Lock()  # an upload is held in memory, never on disk

    @property
    def subcommands(self) -> list[Subcommand]:
        return [
            Subcommand(Usage("export", "Get everything held about you, as a file"), self._export),
            Subcommand(
                Usage("import", "Bring in a Rapport or ChatGPT export", takes_file=True),
                self._import,
            ),
        ]

    async def _export(self, request: Request) -> Card:
        account = request.account
        content = b"".join([page async for page in self._exporter.export(account)])
        files = await asyncio.to_thread(_sendable, content)
        try:
            for name, piece in files.items():
                await self._clients[account.ref.platform].send_file(account.ref, name, piece)
        except PlatformError as error:
            raise RapportError(
                f"The file could not be sent ({error}). Allow direct messages from me, and try "
                "again."
            ) from None
        where = "saved" if account.ref.platform is Platform.LOCAL else "sent to our DM"
        footer = "It is not encrypted, and forgetting does not reach it."
        if len(files) > 1:
            footer += f" Join its {len(files)} pieces in order, with cat or 7-Zip, to open it."
        return Card(f"Everything that I hold about you has been {where}.", footer=footer)

    async def _import(self, request: Request) -> Card:
        caller, account = request.caller, request.account
        how = HOW_TO_IMPORT[account.ref.platform]
        if caller.thread.room != RoomRef.direct(account.ref):
            return Card("Imports work only in our DM, where nobody else sees the file.", footer=how)
        if len(caller.attachments) != 1:
            return Card("I need one file: a Rapport export, or ChatGPT's.", footer=how)
        if account.paused:
            return Card("Your memory is paused. Type /memory resume first.")
        async with self._one_file:
            content = await self._download(request)
            imported = await self._importer.import_file(content, user=account, by_operator=False)
        footer = "It stays private to you." if imported.messages or imported.facts else ""
        if imported.model_calls:
            footer += (
                " It is searchable in a moment. Learning from it takes about "
                f"{imported.model_calls:,} model call(s), within your daily limit."
            )
        return Card(str(imported), footer=footer)

    async def _download(self, request: Request) -> bytes:
        caller = request.caller
        [file] = caller.attachments
        if file.size > MAX_UPLOAD_BYTES:
            raise RapportError(
                f"That file is larger than {MAX_UPLOAD_BYTES // MIB} MiB. Zip its "
                "conversations.json alone, or ask the operator to import it."
            )
        try:
            client = self._clients[caller.account.platform]
            return await client.download(caller.message, file, MAX_UPLOAD_BYTES)
        except PlatformError as error:
            raise RapportError(f"The file could not be fetched ({error}). Send it again.") from None


def _sendable(content: bytes) -> dict[str, bytes]:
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
