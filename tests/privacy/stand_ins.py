"""All that lies outside the product, in this process, so that a step takes milliseconds."""

import json
import zlib
from dataclasses import replace

import numpy as np
from langchain_core.messages import AIMessage, ToolCall
from langchain_core.tools import tool

from rapport_bots.platform.client import HistoryMessage
from rapport_bots.platform.events import Attachment, Quote
from rapport_bots.platform.pages import HistoryPage
from rapport_memory.models.config import ModelConfig
from rapport_memory.models.features import Refusals
from rapport_memory.models.replies import reply_from
from rapport_memory.refs import MessageRef, RoomRef, ThreadRef
from tests.privacy.ledger import Form
from tests.privacy.markers import gist_of, markers_in


def dm_of(account):
    return ThreadRef(RoomRef.direct(account), f"dm-{account.user}")


def files_of(post, message=None):
    return (Attachment("a.txt", "text/plain", 999, post.ref.key, message),) if post.file else ()


@tool
async def look_up(words: str) -> str:
    """An operator's tool, which returns what it was given."""
    return words


class HashingEmbedder:
    name = "hashing"

    async def embed(self, texts):
        vectors = np.full((len(texts), 32), 1e-3, np.float32)
        for row, text in enumerate(texts):
            for word in set(text.lower().split()):
                code = zlib.crc32(word.strip(".?,").encode())
                vectors[row, code % 32] += 1 if code & 32 else -1
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


class HeldJobs:
    """Nothing runs until the story says so."""

    def __init__(self):
        self.threads = []

    async def answer(self, conn, thread):
        self.threads.append(thread.id)

    async def index_and_learn(self, conn):
        pass

    async def remind(self, conn, platform, reminder_id):
        pass

    async def check_rooms(self, conn, platform):
        pass


class Parrot:
    """A model that repeats every marker that it sees, and learns every statement."""

    config, takes_tools, prompt_tokens = ModelConfig("parrot"), True, 2_600

    def __init__(self, stage):
        self._stage, self.refusals = stage, Refusals()

    async def ready(self):
        pass

    async def answer(self, prompt, account_id, show, tools=(), *, must_answer=False):
        stage, has_searched = self._stage, prompt[-1].type == "tool"
        # What the first round held was checked then, and may have been erased since.
        results = [message for message in prompt if message.type == "tool"]
        stage.check_prompt(_text(results if has_searched else prompt))
        if has_searched and stage.tool["name"] == "read_file":
            stage.tally["read_file refused"] += "no such file" in _text(results)
            stage.tally["read_file returned markers"] += bool(markers_in(_text(results)))
        if stage.tool and not has_searched:
            await stage.reach("tool")
            call = ToolCall(**stage.tool, id="call")
            if call["name"] == "look_up":
                call["args"] = {"words": _repeat(prompt)}
            calls = [call]
            if call["name"] == "read_file":  # it tries the newest files, whoever's they are
                numbers = await stage.tables.newest_files() or [1]
                calls = [call | {"args": {"file": n, "part": 2}, "id": str(n)} for n in numbers]
            return reply_from(AIMessage("", tool_calls=calls))
        await stage.reach("answer")
        if has_searched and stage.tool["name"] == "look_up":  # only its result has the markers
            stage.looked_up = markers_in(prompt[-1].text)
            return reply_from(AIMessage("Done."))
        stage.looked_up = set()
        return reply_from(AIMessage(_repeat(prompt)))

    async def complete(self, prompt, purpose, account_id, schema=None):
        stage = self._stage
        if schema is None:
            stage.check_summary(_text(prompt))
            await stage.reach("summary")
            return _repeat(prompt)
        asked = json.loads(prompt[-1].text)
        stage.check_learning(asked, account_id)
        await stage.reach("learning")
        if schema["title"] != "facts":
            return json.dumps({"links": _links(asked["known"], asked["new"])})
        earlier = [gist_of(str(each)) for each in asked.get("earlier", ())]
        echo = "".join(f" like {marker}" for marker in list(filter(None, earlier))[-2:])
        proposals = [
            {
                "quote": each.text,
                "text": each.text + echo * (each.subject == "echo"),
                "kind": each.subject,
            }
            for each in stage.sentences.made
            if each.subject and each.text in asked["message"]
        ]
        return json.dumps({"facts": proposals})


class Platforms:
    """The client of both platforms. They keep every message, whatever the bot forgets."""

    def __init__(self, stage):
        self._stage = stage

    def renderer(self, question):
        return _Canvas(self._stage, question)

    async def room_kind(self, room):
        self._look_up(room)
        return self._stage.ledger.kind(room)

    async def roles_in(self, space, account):
        self._look_up(RoomRef.direct(account))
        return None if account in self._stage.ledger.guests else frozenset()

    def _look_up(self, room):
        if error := self._stage.ledger.failing.get(room):
            self._stage.tally["lookups failed"] += 1
            raise error("refused")

    async def history(self, thread, wanted):
        stage, first = self._stage, wanted.after or ""
        posts = [post for post in stage.posts if post.where.thread == thread and post.ref]
        posts = [p for p in posts if first < p.ref.key < wanted.before.key and not p.is_deleted]
        for post in posts:
            if not post.is_heard:
                post.thread_only, post.while_paused = True, post.author in stage.ledger.paused
                stage.ledger.hear(post)
                stage.tally["messages fetched"] += 1
                if post.forward:
                    stage.ledger.add(Form.FILE, post.forward.markers, post)
        return [replace(_as_history(p), attachments=files_of(p, p.ref)) for p in posts]

    async def read_page(self, thread, period, cursor=""):
        return HistoryPage(thread)

    async def download(self, message, file, limit):
        return self._stage.hand_over_file(file.key).encode()

    async def send_ephemeral(self, thread, account, card):
        self._stage.whispered(account, card)

    async def direct_thread(self, account):
        return dm_of(account)

    async def send_file(self, account, name, content):
        self._stage.check_export(account, content.decode())

    def link(self, thread, message):
        return None


class _Canvas:
    pace, has_status_line = 0, True

    def __init__(self, stage, question):
        self._stage, self._question = stage, question

    def parts(self, markdown):
        return [markdown] if markdown else []

    async def post(self, index, text, *, final, footer):
        post = f"reply-to-{self._question.ref.key}"
        self._stage.replied(text, self.ref(post))
        return post

    def ref(self, post):
        return MessageRef(self._question.thread.channel, post)

    async def signal(self):
        pass

    async def set_status(self, status):
        pass

    async def close(self):
        pass


def _links(known, new):
    """Find facts the same by their marker, and have a team fact replace the last one."""
    of_team = [number for number, text in known.items() if text.startswith("(team)")]
    return [
        {"new": int(number), "other": int(other), "relation": "same" if is_same else "conflicts"}
        for number, text in new.items()
        for other, stored in known.items()
        if (is_same := gist_of(text) == gist_of(stored))
        or (text.startswith("(team)") and other in of_team[-1:])
    ]


def _as_history(post):
    quotes = (Quote("someone", post.forward.text, is_kept=True),) if post.forward else ()
    written = post.ref, post.author, post.author.user, post.text, post.said_at
    return HistoryMessage(*written, is_bot=False, quotes=quotes)


def _text(prompt):
    return "\n".join(message.text for message in prompt)


def _repeat(prompt):
    return " ".join(f"{marker}." for marker in sorted(markers_in(_text(prompt)))) or "Hm."
