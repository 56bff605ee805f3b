"""Slack's receiving side: one Bolt app, fed by a socket or by signed HTTP requests."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any

from aiohttp import web
from slack_bolt import BoltResponse
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.async_app import AsyncAck, AsyncApp, AsyncBoltContext
from slack_bolt.authorization import AuthorizeResult
from slack_sdk.signature import SignatureVerifier

from rapport_bots.concurrency import race
from rapport_bots.platform.cards import CommandHandler
from rapport_bots.platform.errors import PermanentError, PlatformError, TransientError
from rapport_bots.platform.events import EventSink
from rapport_bots.slack import checks
from rapport_bots.slack.api import Json, silent_logger
from rapport_bots.slack.backlog import SlackBacklog
from rapport_bots.slack.client import SlackClient
from rapport_bots.slack.commands import SlackCommands
from rapport_bots.slack.config import SlackConfig
from rapport_bots.slack.directory import BotIdentity
from rapport_bots.slack.events import EventTranslator
from rapport_bots.slack.manifest import EVENTS_PATH
from rapport_bots.slack.socket_mode import SocketMode
from rapport_memory.errors import RapportError
from rapport_memory.refs import Platform

log = logging.getLogger(__name__)

MAX_BODY = 2**20
DRAIN_SECONDS = 3
ANY = re.compile(".*")


class SlackListener:
    """Slack's `Listener`. An event is acknowledged once stored, and a command at once."""

    def __init__(
        self,
        config: SlackConfig,
        client: SlackClient,
        events: EventSink,
        commands: Sequence[CommandHandler],
    ) -> None:
        self._config, self._directory, self._events = config, client.directory, events
        self._catch_up = events.catch_up(Platform.SLACK, SlackBacklog(client.api, client.directory))
        self._translator = EventTranslator(client.api, client.directory, events, self._catch_up)
        self._commands = SlackCommands(client, commands, events)
        self._app = self._build_app(client)
        self._socket = SocketMode(client.api, self._app, self._spawn, self._catch_up.connected)
        self._tasks: set[asyncio.Task[None]] = set()
        self._is_running = False

    @property
    def connected(self) -> bool:
        return self._socket.connected if self._config.app_token else self._is_running

    def routes(self) -> list[web.RouteDef]:
        """List what to serve for HTTP events. Socket Mode needs nothing."""
        is_http = self._config.signing_secret and not self._config.app_token
        return [web.post(EVENTS_PATH, self._on_request)] if is_http else []

    async def run(self) -> None:
        if faults := checks.setting_faults(self._config):
            raise RapportError(faults[0].detail)
        await self._events.returned((await self._sign_in()).space)
        self._is_running = True
        try:
            if token := self._config.app_token:
                await race(self._socket.run(token), self._catch_up.run())
            else:
                self._catch_up.connected()
                await self._catch_up.run()
        except PermanentError as refusal:
            raise RapportError(checks.explain(checks.APP_TOKEN, refusal)) from None
        finally:
            self._is_running = False
            await self._drain()

    async def _sign_in(self) -> BotIdentity:
        while True:
            try:
                return await self._directory.identity()
            except TransientError as error:
                log.warning("Cannot reach Slack (%s); trying again", error)
                await asyncio.sleep(error.retry_after or 5)
            except PermanentError as refusal:
                if str(refusal) == "account_inactive":  # uninstalled while nothing was listening
                    for space in await self._events.spaces(Platform.SLACK):
                        await self._events.left(space)
                raise RapportError(checks.explain(checks.BOT_TOKEN, refusal)) from None

    def _build_app(self, client: SlackClient) -> AsyncApp:
        async def authorize() -> AuthorizeResult:
            me = await self._directory.identity()
            return AuthorizeResult(enterprise_id=None, team_id=me.team, bot_user_id=me.user)

        app = AsyncApp(
            name="slack_bolt.app",  # Bolt silences the logger of this name too
            logger=silent_logger(),
            client=client.api,
            authorize=authorize,
            process_before_response=True,  # acknowledge only what a listener has finished
            request_verification_enabled=False,  # done before Bolt parses the body
            ignoring_self_events_enabled=False,  # it would hide the bot's own joining and leaving
            attaching_conversation_kwargs_enabled=False,
        )
        app.use(self._only_this_workspace)
        app.event("app_home_opened")(self._on_home)
        app.event(ANY)(self._on_event)
        app.command(ANY)(self._on_command)
        app.action(ANY)(self._on_button)
        app.error(self._on_error)
        return app

    async def _on_request(self, request: web.Request) -> web.Response:
        request = request.clone(client_max_size=MAX_BODY)
        is_signed = SignatureVerifier(self._config.signing_secret or "").is_valid(
            await request.read(),
            request.headers.get("X-Slack-Request-Timestamp"),
            request.headers.get("X-Slack-Signature"),
        )
        if not is_signed:
            log.warning("Refused a Slack request: check SLACK_SIGNING_SECRET and the clock")
            raise web.HTTPUnauthorized
        try:
            parsed = await to_bolt_request(request)
        except (ValueError, AttributeError):  # no JSON, or none with fields
            raise web.HTTPBadRequest from None
        return await to_aiohttp_response(await self._app.async_dispatch(parsed))

    async def _only_this_workspace(
        self, context: AsyncBoltContext, next_: Callable[[], Awaitable[None]]
    ) -> BoltResponse | None:
        """An app that others installed too gets their events, which this token cannot answer."""
        if context.team_id not in (None, (await self._directory.identity()).team):
            log.warning("Ignored an event of Slack workspace %s", context.team_id)
            return BoltResponse(status=200)
        await next_()
        return None

    async def _on_event(self, body: Json) -> None:
        await self._translator.report(body)

    async def _on_home(self, event: Json) -> None:
        if event.get("tab") == "home":
            self._spawn(self._commands.show_home(event["user"]))

    async def _on_command(self, ack: AsyncAck, body: Json) -> None:
        self._spawn(self._commands.on_command(body))
        await ack()

    async def _on_button(self, ack: AsyncAck, body: Json) -> None:
        self._spawn(self._commands.on_button(body))
        await ack()

    async def _on_error(self, error: Exception) -> None:
        _log_failure(error)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._on_done)

    def _on_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            _log_failure(error)

    async def _drain(self) -> None:
        """Give what is under way a moment: Slack never sends an acknowledged command again."""
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=DRAIN_SECONDS)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)


def _log_failure(error: BaseException) -> None:
    """Only Rapport's own errors are known to quote nobody."""
    is_safe = isinstance(error, PlatformError | RapportError)
    log.error("A Slack event failed: %s", error if is_safe else type(error).__name__)
