"""The HTTP side of the fake: tokens, scopes, rate limits, planned failures and file hosting."""

import math
import time
from collections import defaultdict, deque

from aiohttp import web

from tests.fakes.slack.workspace import SlackError

BOT_TOKEN = "xoxb-1-fake-bot-token"
APP_TOKEN = "xapp-1-A0RAPPORT-1-fakeapptoken"

READ = {"channel": "channels:read", "group": "groups:read", "im": "im:read", "mpim": "mpim:read"}
HISTORY = {type: scope.replace("read", "history") for type, scope in READ.items()}

# Method: the scope that it needs (by channel type, for some), and its calls a minute.
METHODS = {
    "agents.sessions.setStatus": ("chat:write", 50),  # only for an agent
    "apps.connections.open": (None, 100),
    "assistant.threads.setStatus": ("chat:write", 600),
    "auth.test": (None, 600),
    "bots.info": ("users:read", 50),
    "chat.appendStream": ("chat:write", 100),
    "chat.delete": ("chat:write", 50),
    "chat.postEphemeral": ("chat:write", 100),
    "chat.postMessage": ("chat:write", 60),  # for each channel
    "chat.startStream": ("chat:write", 20),
    "chat.stopStream": ("chat:write", 20),
    "chat.update": ("chat:write", 50),
    "conversations.history": (HISTORY, 50),
    "conversations.info": (READ, 50),
    "conversations.members": (READ, 100),
    "conversations.open": ("im:write", 50),
    "conversations.replies": (HISTORY, 50),
    "files.completeUploadExternal": ("files:write", 100),
    "files.getUploadURLExternal": ("files:write", 100),
    "files.info": ("files:read", 100),
    "reactions.add": ("reactions:write", 50),
    "reactions.remove": ("reactions:write", 20),
    "users.conversations": (None, 50),  # the `:read` scope of each type that it lists
    "users.info": ("users:read", 100),
    "users.list": ("users:read", 20),
    "views.publish": (None, 100),
}
EVENT_SCOPES = {
    "file_deleted": "files:read",
    "app_home_opened": None,
    "app_mention": "app_mentions:read",
    "app_uninstalled": None,
    "channel_deleted": "channels:read",
    "channel_id_changed": "channels:read",
    "channel_shared": "channels:read",
    "channel_unshared": "channels:read",
    "group_deleted": "groups:read",
    "member_joined_channel": "channels:read",
    "member_left_channel": "channels:read",
    "message.channels": "channels:history",
    "message.groups": "groups:history",
    "message.im": "im:history",
    "message.mpim": "mpim:history",
    "tokens_revoked": None,
    "user_change": "users:read",
}
OPERATIONS = {
    "chat.postMessage": "post",
    "chat.startStream": "post",
    "chat.update": "update",
    "chat.appendStream": "update",
    "chat.stopStream": "update",
}


def scopes_of(method):
    scope = METHODS[method][0]
    return set(scope.values()) if isinstance(scope, dict) else {scope} - {None}


def refusal(code, status=200, headers=None):
    return web.json_response({"ok": False, "error": code}, status=status, headers=headers)


class WebApi:
    def __init__(self, methods, minute):
        self.methods, self.minute = methods, minute
        self.scopes = {"commands", "app_mentions:read"}.union(*map(scopes_of, METHODS))
        self.installed = True
        self.calls = []  # the names of the methods called
        self.redirects = {}  # file id: where its download is sent
        self.failures = defaultdict(deque)
        self._recent = defaultdict(deque)

    async def call(self, request):
        name = request.match_info["method"]
        if name not in METHODS:
            return refusal("unknown_method")
        args = dict(request.query)
        is_json = request.content_type == "application/json"
        args |= await request.json() if is_json else await request.post()
        self.calls.append(name)
        planned = self.failures[name] or self.failures[OPERATIONS.get(name)]
        how = planned.popleft() if planned else None
        if wait := (1 if how == "rate_limit" else self._wait(name, args)):
            return refusal("ratelimited", 429, {"Retry-After": str(wait)})
        if how == "error":
            return refusal("internal_error", 500)
        if how not in (None, "lost_response"):
            return refusal(how)
        try:
            self._authorize(request, name, args)
            answer = {"ok": True} | getattr(self.methods, name.replace(".", "_"))(args)
        except SlackError as error:
            answer = {"ok": False, "error": str(error)}
        if how == "lost_response":
            request.transport.abort()
        return web.json_response(answer, headers={"x-oauth-scopes": ",".join(sorted(self.scopes))})

    async def download(self, request):
        if request.headers.get("Authorization") != f"Bearer {BOT_TOKEN}":
            return web.Response(text="<html>Sign in</html>", content_type="text/html")
        if target := self.redirects.get(request.match_info["id"]):
            raise web.HTTPFound(target)
        file = self.methods.workspace.files[request.match_info["id"]]
        if "view" in request.query and file.media_type == "application/pdf":
            raise web.HTTPFound(request.url.with_host("localhost"))  # really slack-files.com
        return web.Response(body=file.content, content_type=file.media_type)

    async def upload(self, request):
        self.methods.workspace.files[request.match_info["id"]].content = await request.read()
        return web.Response(text="OK")

    def _authorize(self, request, name, args):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if token not in (BOT_TOKEN, APP_TOKEN):
            raise SlackError("invalid_auth" if token else "not_authed")
        if (token == APP_TOKEN) != (name == "apps.connections.open"):
            raise SlackError("not_allowed_token_type")
        if token == BOT_TOKEN and not self.installed:
            raise SlackError("account_inactive")
        if name.startswith("agents.") and "assistant:write" not in self.scopes:
            raise SlackError("not_authorized")
        scope = METHODS[name][0]
        if isinstance(scope, dict):
            channel = self.methods.workspace.channels.get(args["channel"])
            scope = channel and scope[channel.type]
        if scope and scope not in self.scopes:
            raise SlackError("missing_scope")

    def _wait(self, name, args):
        """Count a call against its limit, or return the seconds until there is room."""
        recent = self._recent[name, args.get("channel") if name == "chat.postMessage" else None]
        now = time.monotonic()
        while recent and recent[0] <= now - self.minute:
            recent.popleft()
        if len(recent) >= METHODS[name][1]:
            return math.ceil(recent[0] + self.minute - now)
        recent.append(now)
        return 0
