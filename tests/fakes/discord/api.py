"""The fake REST API: routes, authentication, rate limits and injected failures."""

import json
from collections import defaultdict, deque
from dataclasses import dataclass
from functools import partial

from aiohttp import web

from tests.fakes.discord.limits import Buckets
from tests.fakes.discord.world import PRIVATE_THREAD, PUBLIC_THREAD, ApiError

MESSAGES = "/channels/{channel}/messages"
MESSAGE = MESSAGES + "/{message}"
PUBLIC_ARCHIVE = "/channels/{channel}/threads/archived/public"
PRIVATE_ARCHIVE = "/channels/{channel}/users/@me/threads/archived/private"
WEBHOOK = "/webhooks/{application}/{token}"


@dataclass
class Call:
    path: dict
    query: dict
    body: object
    files: list


def respond(data, status=200, headers=()):
    if data is None:
        return web.Response(status=204, headers=dict(headers))
    headers = {"Content-Type": "application/json", "Via": "1.1 google", **dict(headers)}
    return web.Response(body=json.dumps(data).encode(), status=status, headers=headers)


def too_many(seconds, is_global=False):
    body = {"message": "You are being rate limited.", "retry_after": seconds, "global": is_global}
    return respond(body, 429, {"Retry-After": str(int(seconds) + 1)})


async def read_call(request):
    body, files = None, []
    if request.content_type == "multipart/form-data":
        form = await request.post()
        body = json.loads(form["payload_json"])
        uploads = [each for each in form.values() if isinstance(each, web.FileField)]
        for each in uploads:
            with each.file:
                files.append((each.filename, each.content_type, each.file.read()))
    elif request.can_read_body:
        body = await request.json()
    return Call(request.match_info, request.query, body, files)


class Api:
    def __init__(self, world, gateway, channels, interactions, rate_window):
        self.world, self.gateway, self.rate_window = world, gateway, rate_window
        self.failures = defaultdict(deque)
        self.calls, self.files = [], {}
        self.rate_limited = 0
        self._buckets = Buckets()
        self.app = web.Application(client_max_size=32 << 20)
        self.app.router.add_get("/gateway", gateway.serve)
        self.app.router.add_get("/attachments/{key}", self._download)
        for operation, method, path, handler in [
            ("me", "GET", "/users/@me", lambda call: world.users[world.bot]),
            ("application", "GET", "/oauth2/applications/@me", self._application),
            ("gateway", "GET", "/gateway/bot", self._gateway),
            ("guilds", "GET", "/users/@me/guilds", self._guilds),
            ("guild", "GET", "/guilds/{guild}", self._described),
            ("active", "GET", "/guilds/{guild}/threads/active", self._active_threads),
            ("roles", "GET", "/guilds/{guild}/roles", lambda call: self._guild(call)["roles"]),
            ("channels", "GET", "/guilds/{guild}/channels", lambda c: self._guild(c)["channels"]),
            ("member", "GET", "/guilds/{guild}/members/{user}", self._member),
            ("open_dm", "POST", "/users/@me/channels", channels.open_dm),
            ("channel", "GET", "/channels/{channel}", channels.get),
            ("modify", "PATCH", "/channels/{channel}", channels.modify),
            ("typing", "POST", "/channels/{channel}/typing", channels.type),
            ("history", "GET", MESSAGES, channels.history),
            ("post", "POST", MESSAGES, channels.post),
            ("read", "GET", MESSAGE, channels.read),
            ("update", "PATCH", MESSAGE, channels.update),
            ("delete", "DELETE", MESSAGE, channels.delete),
            ("open_thread", "POST", MESSAGE + "/threads", channels.open_thread),
            ("archived", "GET", PUBLIC_ARCHIVE, partial(channels.archived, kind=PUBLIC_THREAD)),
            ("archived", "GET", PRIVATE_ARCHIVE, partial(channels.archived, kind=PRIVATE_THREAD)),
            ("react", "PUT", MESSAGE + "/reactions/{emoji}/@me", channels.react),
            ("commands", "GET", "/applications/{application}/commands", interactions.list_commands),
            ("sync", "PUT", "/applications/{application}/commands", interactions.put_commands),
            ("callback", "POST", "/interactions/{id}/{token}/callback", interactions.callback),
            ("answer", "PATCH", WEBHOOK + "/messages/@original", interactions.edit_original),
            ("follow_up", "POST", WEBHOOK, interactions.follow_up),
        ]:
            self.app.router.add_route(method, "/api/v10" + path, self._route(operation, handler))

    def _route(self, operation, handler):
        async def serve(request):
            call = await read_call(request)
            self.calls.append(operation)
            how = self.failures[operation].popleft() if self.failures[operation] else None
            if how == "rate_limit":
                return too_many(0.2)
            if how == "error":
                return web.Response(status=502, text="<html>Bad gateway</html>")
            response = self._serve(operation, handler, call, request.headers.get("Authorization"))
            if how == "lost_response" and request.transport:
                request.transport.abort()
            return response

        return serve

    def _serve(self, operation, handler, call, authorization):
        headers = {}
        if "token" not in call.path:  # an interaction's token is its own authority
            if authorization != f"Bot {self.world.token}":
                return respond({"message": "401: Unauthorized", "code": 0}, 401)
            left, wait = self._buckets.take("global", 50, self.rate_window / 5)
            if is_global := left < 0:
                self.rate_limited += 1
                return too_many(wait, is_global)
        if operation in ("post", "update", "typing"):
            left, wait = self._buckets.take((operation, call.path["channel"]), 5, self.rate_window)
            if left < 0:
                self.rate_limited += 1
                return too_many(wait)
            headers = {"X-RateLimit-Remaining": str(left), "X-RateLimit-Reset-After": str(wait)}
        try:
            return respond(handler(call), headers=headers)
        except ApiError as error:
            return respond({"message": "Refused", "code": error.code}, error.status, headers)

    async def _download(self, request):
        assert "Authorization" not in request.headers, "the token must not reach a file host"
        content = self.files.get(request.match_info["key"])
        if content is None or request.query["hm"] != str(self.world.signature):
            return web.Response(status=404, text="This content is no longer available.")
        return web.Response(body=content)

    def _application(self, call):
        world = self.world
        return {
            "id": world.bot,
            "name": "Rapport",
            "description": "",
            "icon": None,
            "bot_public": world.public,
            "bot_require_code_grant": False,
            "owner": world.users[world.owner],
            "verify_key": "",
            "flags": 1 << 19 if world.content_intent else 0,
            "interactions_endpoint_url": world.interactions_url,
        }

    def _gateway(self, call):
        limit = {"total": 1000, "remaining": self.gateway.starts_left, "reset_after": 86_400_000}
        return {"url": self.gateway.url, "shards": 1, "session_start_limit": limit}

    def _guilds(self, call):
        return [{"id": self.world.guild, "name": "Acme"}] if self.world.in_guild else []

    def _guild(self, call):
        if call.path["guild"] != self.world.guild or not self.world.in_guild:
            raise ApiError(404, 10004)
        return self.world.guild_json()

    def _described(self, call):
        return {key: self._guild(call)[key] for key in ("id", "name", "owner_id", "roles")}

    def _active_threads(self, call):
        return {"threads": self._guild(call)["threads"], "members": []}

    def _member(self, call):
        self._guild(call)
        if call.path["user"] not in self.world.members:
            raise ApiError(404, 10007)
        return self.world.member_json(call.path["user"])
