"""The client of both platforms. They keep every message, whatever the bot forgets."""

from dataclasses import replace

from rapport_bots.platform.client import HistoryMessage, NoticeTarget
from rapport_bots.platform.errors import PermanentError
from rapport_bots.platform.events import Attachment, Quote
from rapport_bots.platform.pages import ActiveThread, HistoryPage, NamedChannel
from rapport_memory.refs import MessageRef, RoomRef, ThreadRef
from tests.privacy.words import Form, Reading, markers_of

PERMALINK = "https://chat.invalid/"


def dm_of(account):
    return ThreadRef(RoomRef.direct(account), f"dm-{account.user}")


def files_of(post, message=None):
    return (Attachment("a.txt", "text/plain", 999, post.ref.key, message),) if post.file else ()


class Platforms:
    def __init__(self, stage):
        self._stage, self._ledger = stage, stage.ledger

    def renderer(self, target):
        return _Canvas(self._stage, target)

    async def room_kind(self, room):
        self._look_up(room)
        return self._ledger.kind(room)

    async def roles_in(self, space, account):
        self._look_up(RoomRef.direct(account))
        return None if account in self._ledger.guests else frozenset()

    async def is_deactivated(self, account):
        return False  # those of a story return, or are erased

    async def can_read(self, room, account):
        self._look_up(room)
        return self._ledger.can_read(account, room)

    can_be_pinged = can_read

    async def find_channels(self, space, account, name):
        """Find a channel in any space, so that the rule alone keeps it out."""
        return [NamedChannel(room, name) for room in self._ledger.channels if room.key == name]

    async def history(self, thread, wanted):
        first = wanted.after or ""
        posts = [p for p in self._posts() if p.where.thread == thread]
        posts = [p for p in posts if first < p.ref.key < wanted.before.key]
        self._stage.tally["fetched as context"] += sum(map(self._ledger.hear_as_context, posts))
        return [
            replace(_as_history(post), attachments=files_of(post, post.ref), quotes=quotes)
            for post in posts
            for quotes in [(Quote("one", post.forward.text, is_kept=True),) if post.forward else ()]
        ]

    async def read_page(self, thread, period, cursor=""):
        stage, ledger = self._stage, self._ledger
        said = [p for p in self._posts() if period.since <= p.said_at <= period.until]
        posts = [post for post in said if post.written_in == thread]
        used = {p.written_in.key: p.said_at for p in said if p.room == thread.room}
        threads = [ActiveThread(*each) for each in used.items() if each[0] and not thread.key]
        page = HistoryPage(thread, [*map(_as_history, posts)], threads=threads)
        if stage.turn:
            stage.turn.readings += [
                Reading(post, frozenset(markers_of(post.sentences)), bool(ledger.said_in(post)))
                for post in posts
            ]
        elif posts:
            await stage.reach("page")
            posts = [post for post in posts if not post.is_withheld]
            page = replace(page, messages=[*map(_as_history, posts)])
            if thread.room in ledger.followed:
                stage.tally["fetched by a back-fill"] += sum(map(ledger.hear_in_backfill, posts))
        return page

    async def download(self, message, file, limit):
        """A file that a turn fetches from another message is context for that turn's thread."""
        turn = self._stage.turn
        [post] = [post for post in self._ledger.posts if post.ref.key == file.key]
        how = {} if post is turn.post else {"where": turn.where, "thread_only": True}
        self._stage.tally["files read from another message"] += bool(how)
        for passage in post.file:
            self._ledger.add(Form.FILE, passage.markers, post, **how)
        return f"{post.file[0].text}{' and so on,' * 78}\n\n{post.file[1].text}".encode()

    async def send_ephemeral(self, thread, account, card):
        self._stage.checks.card(account, card)
        if card.buttons and card.buttons[0].label == "Answer me privately":
            self._stage.offers.append((self._stage.turn.post, card))

    async def direct_thread(self, account):
        return dm_of(account)

    async def send_file(self, account, name, content):
        self._stage.checks.export(account, content.decode())

    def link(self, thread, message):
        return f"{PERMALINK}{message.key}"

    def _posts(self):
        return [post for post in self._ledger.posts if not (post.is_deleted or post.is_withheld)]

    def _look_up(self, room):
        if room.is_channel and room not in self._ledger.channels:
            raise PermanentError("channel_not_found")
        if error := self._ledger.failing.get(room):
            self._stage.tally["lookups failed"] += 1
            raise error("refused")


class _Canvas:
    pace, has_status_line = 0, True

    def __init__(self, stage, target):
        self._stage, self._thread, self._is_streaming = stage, target.thread, False
        is_unprompted = isinstance(target, NoticeTarget)
        self._is_notice = is_unprompted and not (stage.turn and stage.turn.is_unprompted)
        self._post = f"reply-to-{target.key if is_unprompted else target.ref.key}"

    def parts(self, markdown):
        return [markdown] if markdown else []

    async def post(self, index, text, *, final, footer):
        await self.update(self._post, text, final=final, footer=footer)
        return self._post

    async def update(self, post, text, *, final, footer):
        stage = self._stage
        if self._is_notice:
            stage.checks.notice(self._thread, text)
        elif final:
            stage.replied(text, self.ref(post), footer)
        elif not self._is_streaming:
            stage.checks.streamed(text)
            stage.step.stop_action, self._is_streaming = footer.stop, True

    async def set_status(self, status):
        """It is set last, when what has been shown is stored as the draft."""
        if self._is_streaming:
            self._stage.step.draft_is_saved.set()

    def ref(self, post):
        return MessageRef(self._thread.channel, post)

    async def delete(self, post):
        pass

    async def signal(self):
        pass

    async def close(self):
        pass


def _as_history(post):
    written = post.ref, post.author, post.author.user, post.text, post.said_at
    return HistoryMessage(*written, is_bot=False)
