"""Read a Slack export: lists of people and conversations, and a folder of days for each of those.

An organisation's export has one such set for each workspace, under `teams/`, and one at its top
for what they share.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import PurePosixPath
from unicodedata import normalize

from rapport_bots.platform.errors import PermanentError
from rapport_bots.platform.exports import WRONG_SHAPE, ExportedRoom, WorkspaceExport
from rapport_bots.platform.retries import with_retries
from rapport_bots.slack.api import Json, paginate
from rapport_bots.slack.client import SlackClient
from rapport_bots.slack.directory import SHARED_FLAGS, BotIdentity, SlackUser
from rapport_bots.slack.export_messages import ID, ExportDirectory, objects_in, read_days
from rapport_memory.errors import RapportError
from rapport_memory.refs import RoomKind, RoomRef
from rapport_memory.transfer.files import Member
from rapport_memory.transfer.formats import SLACK_DAY, SLACK_LISTS
from rapport_memory.transfer.results import Unread

PATIENCE_SECONDS = 600  # with rate limits
CHANNELS_TRIED = 3
_TEAM = re.compile(r"T[A-Z0-9]+")
_CHANNEL_FIELDS = ("id", "name", "members", "is_archived", "is_general", "is_private", "is_mpim")
NO_TOKEN = (
    "SLACK_BOT_TOKEN is not set, so the export alone says which channels are open, until "
    "`rapport serve` looks them up."
)


@dataclass
class _Folder:
    """A workspace's part of an export, or the organisation's."""

    path: PurePosixPath
    files: dict[str, Member]
    days: dict[str, list[Member]]  # by their folder's name
    is_organisation: bool
    channels: list[Json] = field(default_factory=list)
    unread: list[Unread] = field(default_factory=list)

    def listed(self, *names: str) -> Iterator[Json]:
        for member in filter(None, map(self.files.get, names)):
            for where, each in objects_in(member):
                if isinstance(each, dict) and ID.fullmatch(str(each.get("id"))):
                    yield each
                else:
                    odd = each if isinstance(each, Unread) else Unread(where, 'it has no "id"')
                    self.unread += [odd] * (odd not in self.unread)

    def read_lists(self) -> None:
        """List the conversations, the narrowest first: of two with one name, that gets the days."""
        traits = {"dms": "is_mpim", "mpims": "is_mpim", "groups": "is_private", "channels": "-"}
        for name, trait in traits.items():
            for each in self.listed(f"{name}.json"):
                kept = {key: each.get(key) for key in (*_CHANNEL_FIELDS, *SHARED_FLAGS)}
                self.channels.append(kept | {trait: True})

    def team(self) -> str | None:
        """Find the workspace's id, which no file states: it is most of its people's."""
        people = self.listed("users.json", "org_users.json")
        homes = Counter(str(each.get("team_id")) for each in people)
        if not any(map(_TEAM.fullmatch, homes)):  # in an organisation, that may be their home
            said = (each for days in self.days.values() for _, each in objects_in(days[-1]))
            homes.update(str(e.get("team")) for e in islice(said, 1000) if isinstance(e, dict))
        return next((team for team, _ in homes.most_common() if _TEAM.fullmatch(team)), None)


async def read_export(members: Sequence[Member], slack: SlackClient | None) -> WorkspaceExport:
    """List the configured workspace's channels, or with no client, the only workspace's."""
    folders, export = _folders(members), WorkspaceExport()
    workspaces = [each for each in folders if not each.is_organisation]
    is_one_of_many = len(workspaces) > 1 and len(workspaces) < len(folders)
    if slack:
        me = await with_retries(slack.directory.identity, PATIENCE_SECONDS)
        ours = [each for each in workspaces if await _is_ours(each, slack, me, is_one_of_many)]
        if not ours:
            raise RapportError(
                f"This export is of another workspace than SLACK_BOT_TOKEN's ({me.team}), so "
                "nobody there could recall it. Import it where that workspace's token is set."
            )
        export.note("Other workspaces, left out", len(workspaces) - len(ours))
    else:
        ours, teams = workspaces, {each.team() for each in workspaces}
        if is_one_of_many or len(teams) > 1 or not (team := teams.pop()):
            raise RapportError(
                "The export is of several workspaces, or no readable users.json names its own. "
                "Set SLACK_BOT_TOKEN, which tells the one to import."
            )
        me = BotIdentity(team, "", "", "")
        export.notes.append(NO_TOKEN)
    ours += [each for each in folders if each.is_organisation]
    directory = _directory(ours, me)
    _list_rooms(ours, directory, export)
    export.unread += [odd for folder in ours for odd in folder.unread]
    if slack:
        await _bring_up_to_date(directory, export, slack)
    return export


def _folders(members: Sequence[Member]) -> list[_Folder]:
    files: dict[PurePosixPath, dict[str, Member]] = defaultdict(dict)
    days: dict[PurePosixPath, dict[str, list[Member]]] = defaultdict(lambda: defaultdict(list))
    for each in members:
        folder = each.path.parent
        if SLACK_DAY.fullmatch(each.path.name):
            days[folder.parent][folder.name].append(each)
        else:
            files[folder][each.path.name] = each
    listing = {path for path, found in files.items() if not found.keys().isdisjoint(SLACK_LISTS)}
    tops = {path for path in listing if listing.isdisjoint(path.parents)}
    # Any other list is a file that someone uploaded.
    teams = {p for p in listing if p.parent.name == "teams" and p.parent.parent in tops}
    organisations = {path.parent.parent for path in teams}
    folders = [_Folder(p, files[p], days[p], p in organisations) for p in sorted(tops | teams)]
    for folder_of_lists in folders:
        folder_of_lists.read_lists()
    return folders


async def _is_ours(folder: _Folder, slack: SlackClient, me: BotIdentity, must_ask: bool) -> bool:
    """People of one organisation share their homes, so there only a channel tells the workspace."""
    if not must_ask and folder.team() == me.team:
        return True
    public = [each for each in folder.channels if not (each["is_private"] or each["is_mpim"])]
    for each in sorted(public, key=lambda each: not each["is_general"])[:CHANNELS_TRIED]:
        with suppress(PermanentError):
            now = await with_retries(partial(slack.directory.channel, each["id"]), PATIENCE_SECONDS)
            if not any(map(now.get, SHARED_FLAGS)):
                return now.get("context_team_id") in (None, me.team)
    return False


def _directory(folders: Sequence[_Folder], me: BotIdentity) -> ExportDirectory:
    directory = ExportDirectory(me)
    for folder in reversed(folders):  # a workspace knows its people better than the organisation
        for user in folder.listed("org_users.json", "users.json"):
            try:
                directory.people[user["id"]] = SlackUser.read(user, me.team)
            except WRONG_SHAPE:
                folder.unread.append(Unread(f"the person {user['id']}", "it has an odd shape"))
        directory.channels |= {each["id"]: each for each in folder.channels if not each["is_mpim"]}
    return directory


def _list_rooms(
    folders: Sequence[_Folder], directory: ExportDirectory, export: WorkspaceExport
) -> None:
    direct = unlisted = 0
    for folder in folders:
        left = dict(folder.days)
        for channel in folder.channels:
            name = normalize("NFC", str(channel["name"] or ""))
            days = left.pop(name, None) or left.pop(channel["id"], None)
            if channel["is_mpim"] or name.startswith("mpdm-"):
                direct += 1
            elif days:
                room = RoomRef(directory.me.space, channel["id"])
                kind = _kind_of(channel, directory, is_shared=folder.is_organisation)
                read = partial(read_days, days, room, directory)
                export.rooms.append(ExportedRoom(room, name, kind, read))
        unlisted += len(left)
    export.note("DMs and group DMs, which are never imported", direct)
    export.note("Folders that no list of channels names, left out", unlisted)


def _kind_of(channel: Json, directory: ExportDirectory, *, is_shared: bool) -> RoomKind | None:
    if channel["is_private"]:
        return RoomKind.CLOSED
    if is_shared or any(map(channel.get, SHARED_FLAGS)):
        return RoomKind.EXTERNAL
    if not (isinstance(channel["members"], list) and directory.people):
        return None
    # The export does not list another organisation's people.
    readers = (directory.people.get(str(member)) for member in channel["members"])
    is_external = any(not p or (p.is_outsider and p.is_active and not p.is_bot) for p in readers)
    return RoomKind.EXTERNAL if is_external else RoomKind.OPEN


async def _bring_up_to_date(
    directory: ExportDirectory, export: WorkspaceExport, slack: SlackClient
) -> None:
    """Find who has been deactivated since the export, and where the bot hears no deletions."""
    listing = partial(paginate, patience=PATIENCE_SECONDS)
    async for user in listing(slack.api.users_list, "members"):
        directory.people[user["id"]] = SlackUser.read(user, directory.me.team)
    unheard = {room.ref.key for room in export.rooms}
    unheard -= {key for key, channel in directory.channels.items() if channel["is_archived"]}
    kinds = "public_channel,private_channel"
    async for channel in listing(slack.api.users_conversations, "channels", types=kinds):
        unheard.discard(channel["id"])
    export.note("Channels to invite the bot to, or it hears of no edit or deletion", len(unheard))
