"""Check that the embedder knows the languages that people write in, from the stored vectors."""

from collections.abc import AsyncIterator

from psycopg import errors

from rapport_bots.platform.findings import Finding
from rapport_memory.db import search_index
from rapport_memory.db.startup import connect
from rapport_memory.errors import RapportError
from rapport_memory.models.embedder import MULTILINGUAL_MODEL, Embedder
from rapport_memory.recall.embeddings import Embeddings
from rapport_service.database import database_url
from rapport_service.embedded.home import database_folder
from rapport_service.settings import Settings

SAMPLE, FEWEST = 300, 10  # of people's latest messages
NOTABLE_SHARE = 0.2


async def check_languages(settings: Settings, embedder: Embedder) -> AsyncIterator[Finding]:
    if not (settings.database_url or database_folder(settings.home).exists()):
        return
    try:
        async with database_url(settings) as url, await connect(url) as raw:
            maker, vectors = await search_index.latest_vectors(raw, SAMPLE)
    except (RapportError, errors.Error):  # the database's own check says why
        return
    embeddings = Embeddings(embedder)
    if len(vectors) < FEWEST or maker != (await embeddings.calibration()).id:
        return
    if (share := (await embeddings.foreign_levels(vectors) > 0).mean()) >= NOTABLE_SHARE:
        advice = (
            f"About {share:.0%} of the latest messages are in a language that it does not know, so "
            "only their words find them. Set RAPPORT_EMBEDDER to a multilingual model, such as "
            f"{MULTILINGUAL_MODEL}."
        )
        yield Finding("Embedder", advice, warning=True)
