"""The Web API's methods. Each is named as Slack names it, with `_` for `.`."""

import json
import re
from collections import defaultdict

from tests.fakes.slack.surfaces import (
    PING,
    Shown,
    check_blocks,
    check_footer,
    check_markdown,
    require,
    text_objects,
)
from tests.fakes.slack.workspace import File, SlackError

MARKDOWN_LIMIT = 12_000


def is_true(value):
    return value in (True, "1", "true")


def footer_of(args):
    return [block for block in args.get("blocks") or () if block["type"] != "markdown"]


class Methods:
    def __init__(self, workspace, url):
        self.workspace, self.url = workspace, url
        self.page_size = 200
        self.streams_allowed = True
        self.pings, self.unfurls = [], []
        self.statuses, self.sessions, self.homes = {}, {}, {}
        self.ephemerals = defaultdict(list)

    def auth_test(self, args):
        team, bot = self.workspace.team, self.workspace.bot
        ids = {"team_id": team, "user_id": bot, "bot_id": "B0RAPPORT"}
        return ids | {"team": "Acme", "user": "rapport", "url": f"{self.url}/"}

    def bots_info(self, args):
        return {"bot": {"id": args["bot"], "app_id": "A0RAPPORT"}}

    def apps_connections_open(self, args):
        return {"url": f"{self.url.replace('http', 'ws')}/socket"}

    def users_info(self, args):
        return {"user": self._get(self.workspace.users, args["user"], "user_not_found")}

    def users_list(self, args):
        users = self.workspace.users.values()
        return self._page(
            "members", [u for u in users if u["team_id"] == self.workspace.team], args
        )

    def users_conversations(self, args):
        names = {"channel": "public_channel", "group": "private_channel"}
        workspace, wanted = self.workspace, args.get("types", "public_channel").split(",")
        user = args.get("user", workspace.bot)
        joined = [
            each.json()
            for each in workspace.channels.values()
            if names.get(each.type, each.type) in wanted
            and (each.type == "im" or user in workspace.members(each))
            and (each.type in ("im", "channel") or workspace.bot in workspace.members(each))
        ]
        return self._page("channels", joined, args)

    def conversations_info(self, args):
        return {"channel": self._channel(args).json()}

    def conversations_members(self, args):
        return self._page("members", sorted(self.workspace.members(self._channel(args))), args)

    def conversations_open(self, args):
        self._get(self.workspace.users, args["users"], "user_not_found")
        return {"channel": {"id": self.workspace.dm(args["users"]).id}}

    def conversations_history(self, args):
        channel = self._joined(args)
        top = [
            m
            for m in channel.messages.values()
            if not m.thread or m.extra.get("subtype") == "thread_broadcast"
        ]
        page = self._page("messages", self._between(top, args)[::-1], args)
        page["messages"] = [m | self._thread_of(channel, m["ts"]) for m in page["messages"]]
        return page

    def conversations_replies(self, args):
        channel = self._joined(args)
        root = self._get(channel.messages, args["ts"], "thread_not_found")
        replies = self.workspace.replies(channel, root.key)
        page = self._page("messages", self._between(replies, args), args)
        # The root leads each page, whatever range was asked for.
        first = root.json(is_true(args.get("include_all_metadata")))
        page["messages"].insert(0, first | self._thread_of(channel, root.key))
        return page

    def chat_postMessage(self, args):
        channel, text = self._channel(args), self._text(args)
        # Slack posts a reply to a message that is gone at the channel's top level.
        thread = args.get("thread_ts") if args.get("thread_ts") in channel.messages else None
        if args.get("unfurl_links") is not False or args.get("unfurl_media") is not False:
            self.unfurls += re.findall(r"https?://\S+", text)
        message = self._post(channel, text, thread=thread, metadata=args.get("metadata"))
        message.footer = footer_of(args)
        return {"channel": channel.id, "ts": message.key, "message": message.json()}

    def chat_update(self, args):
        message = self._own(args, "cant_update_message")
        if message.streaming:
            raise SlackError("streaming_state_conflict")
        if len(args.get("text") or "") > 4000:
            raise SlackError("msg_too_long")
        self._write(message, self._text(args))
        message.metadata = args.get("metadata", message.metadata)
        if "blocks" in args:  # or else it keeps them
            message.footer = footer_of(args)
        return {"ts": message.key}

    def chat_delete(self, args):
        del self._channel(args).messages[self._own(args, "cant_delete_message").key]
        return {}

    def chat_startStream(self, args):
        channel = self._channel(args)
        if not self.streams_allowed:
            raise SlackError("channel_type_not_supported")
        self._get(channel.messages, args.get("thread_ts"), "invalid_thread_ts")
        recipient = self.workspace.users.get(args.get("recipient_user_id"))
        if channel.type != "im" and not recipient:
            raise SlackError("missing_recipient_user_id")
        if channel.type != "im" and args.get("recipient_team_id") != recipient["team_id"]:
            raise SlackError("missing_recipient_team_id")
        message = self._post(channel, self._text(args), thread=args["thread_ts"], streaming=True)
        message.recipient, message.in_chunks = args.get("recipient_user_id"), "chunks" in args
        return {"channel": channel.id, "ts": message.key}

    def chat_appendStream(self, args):
        message = self._stream(args)
        self._append(message, args)
        return {"ts": message.key}

    def chat_stopStream(self, args):
        message = self._stream(args)
        footer = args.pop("blocks", [])
        check_footer(footer)
        check_markdown(message.text + args.get("markdown_text", ""), len(footer))
        if "markdown_text" in args or "chunks" in args:
            self._append(message, args)
        message.footer = footer
        message.streaming, message.metadata = False, args.get("metadata")
        return {"ts": message.key}

    def chat_postEphemeral(self, args):
        channel, thread = self._channel(args), args.get("thread_ts")
        if args["user"] not in self.workspace.members(channel):
            raise SlackError("user_not_in_channel")
        blocks = self.blocks_of(args)
        # Slack accepts one for a thread that has no replies yet, and shows it nowhere.
        if not thread or self.workspace.replies(channel, thread):
            self.ephemerals[args["user"]].append(Shown(args["user"], channel.id, thread, blocks))
        return {"message_ts": self.workspace.new_ts()}

    def views_publish(self, args):
        blocks = self.blocks_of(args["view"], most=100)
        self.homes[args["user_id"]] = Shown(args["user_id"], None, blocks=blocks)
        return {}

    def assistant_threads_setStatus(self, args):
        channel = self._channel({"channel": args["channel_id"]})
        self._get(channel.messages, args["thread_ts"], "invalid_thread_ts")
        self.statuses[channel.id, args["thread_ts"]] = args["status"]
        return {}

    def agents_sessions_setStatus(self, args):
        if args["status"] not in ("processing", "active", "suspended", "closed"):
            raise SlackError("invalid_arguments")
        self.sessions[args["channel_id"], args["thread_ts"]] = args["status"]
        return {}

    def reactions_add(self, args):
        message = self._get(self._channel(args).messages, args["timestamp"], "message_not_found")
        if not re.fullmatch(r"[a-z0-9_+-]+", args["name"]):
            raise SlackError("invalid_name")
        if args["name"] in message.reactions:
            raise SlackError("already_reacted")
        message.reactions.add(args["name"])
        return {}

    def reactions_remove(self, args):
        message = self._get(self._channel(args).messages, args["timestamp"], "message_not_found")
        if args["name"] not in message.reactions:
            raise SlackError("no_reaction")
        message.reactions.remove(args["name"])
        return {}

    def files_info(self, args):
        return {"file": self._get(self.workspace.files, args["file"], "file_not_found").json()}

    def files_getUploadURLExternal(self, args):
        file = self.add_file(args["filename"], "application/octet-stream", b"")
        return {"file_id": file.id, "upload_url": file.url}

    def files_completeUploadExternal(self, args):
        files = [self.workspace.files[file["id"]] for file in json.loads(args["files"])]
        self._post(self._channel({"channel": args["channel_id"]}), "", files=files)
        return {"files": [file.json() for file in files]}

    def add_file(self, name, media_type, content, extra=()):
        id = self.workspace.new_id("F")
        self.workspace.files[id] = File(id, name, media_type, content, f"{self.url}/files/{id}")
        self.workspace.files[id].extra.update(extra)
        return self.workspace.files[id]

    def blocks_of(self, args, most=50):
        """Check a message's or view's blocks, and note whom it would notify."""
        fallback = args.get("text", "")
        blocks = args.get("blocks") or [
            {"type": "section", "text": {"type": "mrkdwn", "text": fallback}}
        ]
        check_blocks(blocks, most)
        for text in (fallback, *(text["text"] for text in text_objects(blocks))):
            self.pings += PING.findall(text)
        return blocks

    def _post(self, channel, text, **fields):
        message = self.workspace.add_message(channel, self.workspace.bot, "", **fields)
        self._write(message, text)
        self.statuses.pop((channel.id, message.thread), None)
        return message

    def _write(self, message, text):
        message.text = text
        self.pings += PING.findall(text)

    def _append(self, message, args):
        if message.in_chunks != ("chunks" in args):
            raise SlackError("streaming_mode_mismatch")
        self._write(message, self._text(args, message.text))

    def _text(self, args, streamed=""):
        chunks = (chunk for chunk in args.get("chunks", ()) if chunk["type"] == "markdown_text")
        markdown = args.get("markdown_text") or "".join(chunk["text"] for chunk in chunks)
        if markdown and (args.get("text") or args.get("blocks")):
            raise SlackError("markdown_text_conflict")
        if blocks := args.get("blocks"):
            markdown = "".join(block["text"] for block in blocks if block["type"] == "markdown")
            require(len(markdown) <= MARKDOWN_LIMIT)
            require(all(block["text"] for block in blocks if block["type"] == "markdown"))
            check_footer(footer_of(args))
            check_markdown(markdown, len(footer_of(args)))
            self.pings += PING.findall(args.get("text", ""))
            return markdown
        if markdown and len(markdown) > MARKDOWN_LIMIT:
            raise SlackError("msg_too_long")
        if not (markdown or args.get("text")):
            raise SlackError("no_text")
        if not markdown:
            return args["text"][:40_000]
        check_markdown(streamed + markdown)
        return streamed + markdown

    def _channel(self, args):
        return self._get(self.workspace.channels, args["channel"], "channel_not_found")

    def _joined(self, args):
        channel = self._channel(args)
        if channel.type != "im" and self.workspace.bot not in self.workspace.members(channel):
            raise SlackError("not_in_channel" if channel.type == "channel" else "channel_not_found")
        return channel

    def _own(self, args, error):
        message = self._get(self._channel(args).messages, args["ts"], "message_not_found")
        if message.user != self.workspace.bot:
            raise SlackError(error)
        return message

    def _stream(self, args):
        message = self._own(args, "message_not_owned_by_bot")
        if message.stopped:
            raise SlackError("stopped_by_user")
        if not message.streaming:
            raise SlackError("message_not_in_streaming_state")
        return message

    def _get(self, table, key, error):
        if key not in table:
            raise SlackError(error)
        return table[key]

    def _between(self, messages, args):
        oldest, latest = args.get("oldest", "0"), args.get("latest", "9")
        metadata = is_true(args.get("include_all_metadata"))
        ends = (oldest, latest) if is_true(args.get("inclusive")) else ()
        found = [m for m in messages if oldest < m.key < latest or m.key in ends]
        return [message.json(metadata) for message in sorted(found, key=lambda m: m.key)]

    def _thread_of(self, channel, root):
        """Make the fields that a message has if others reply to it."""
        if not (replies := self.workspace.replies(channel, root)):
            return {}
        users = list(dict.fromkeys(reply.user for reply in replies))[:5]
        latest = max(reply.key for reply in replies)
        counts = {"reply_count": len(replies), "reply_users": users, "latest_reply": latest}
        return {"thread_ts": root} | counts

    def _page(self, name, items, args):
        start = int(args.get("cursor") or 0)
        end = start + min(int(args.get("limit", 100)), self.page_size)
        cursor = str(end) if end < len(items) else ""
        return {name: items[start:end], "response_metadata": {"next_cursor": cursor}}
