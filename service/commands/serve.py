"""`rapport serve`."""

import logging

from bots.turns.runner import current_turn
from service.logs import log_for_service
from service.server import open_server
from service.settings import load_settings

log = logging.getLogger(__name__)


async def serve(named: set[str]) -> None:
    settings = load_settings()
    async with open_server(settings, named) as server:
        log_for_service(settings.log_level, current_turn.get)
        log.info("Serving: %s.", ", ".join(sorted(server.parts)))
        await server.run()
