"""The entry points of search: a plain ranking, retrieval for a prompt, and similar facts."""

import asyncio
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rapport_memory.db import candidates, facts
from rapport_memory.db.database import Connection, Database
from rapport_memory.db.search_scope import SearchScope
from rapport_memory.db.vectors import QueryVector
from rapport_memory.ids import AccountId, FactId, MessageId
from rapport_memory.models.embedder import EmbedderUnavailable
from rapport_memory.recall.cutoff import select
from rapport_memory.recall.embeddings import Calibration, Embeddings
from rapport_memory.recall.episodes import FOUND_CHARACTERS, EpisodeBuilder
from rapport_memory.recall.query_parser import parse_query
from rapport_memory.recall.results import (
    Episode,
    Hit,
    Query,
    RecallResult,
    ScoredFact,
    SimilarTopics,
)
from rapport_memory.recall.scored_candidates import (
    ScoredCandidates,
    best_first,
    best_of_each_topic,
    score_candidates,
)
from rapport_memory.recall.scores import TOLD_FOR, ScoringContext
from rapport_memory.recall.sessions import last_session
from rapport_memory.recall.shortlist import make_shortlist
from rapport_memory.recall.similarity import match
from rapport_memory.recall.terms import terms_of
from rapport_memory.recall.text_features import TextFlag, hash_terms
from rapport_memory.records import Account, Fact, FactKind
from rapport_memory.secrets import mask_secrets
from rapport_memory.text import clean

log = logging.getLogger(__name__)

DEFAULT_HALF_LIFE_DAYS = 180.0
TURN_TIMEOUT_SECONDS = 15
SIMILAR_ENOUGH = 0.2
MAX_UNEMBEDDED = 20


@dataclass(frozen=True)
class _EmbeddedQuery:
    """A vector for each text of a query, or None where the search must go by keywords alone."""

    calibration: Calibration | None
    vectors: Sequence[QueryVector | None]


class Recall:
    """Searches memory by meaning and by keywords, or by keywords alone if the embedder fails."""

    def __init__(
        self,
        db: Database,
        embeddings: Embeddings,
        half_life_days: float | None = DEFAULT_HALF_LIFE_DAYS,
    ) -> None:
        """With a half-life of None or 0, nothing fades."""
        self._db = db
        self._embeddings = embeddings
        self._half_life_days = half_life_days

    async def search(
        self, query: Query, limit: int = 10, only: Literal["facts", "messages"] | None = None
    ) -> list[Hit]:
        """Rank messages and current facts together, best first, with no cut-off for relevance.

        A fact that matches at least as well as its source message takes that message's place.
        """
        found, _ = await self.score_candidates(query)
        rows = best_first(found.message_scores, 0 if only == "facts" else limit)
        scores = dict(
            zip(found.messages.id[rows].tolist(), found.message_scores[rows], strict=True)
        )
        lines = found.fact_scores if only else found.fact_scores_among_messages()
        topics = best_of_each_topic(found.facts, lines, 0 if only == "messages" else limit)
        sources = found.facts.source[np.isin(found.facts.topic, list(topics))].tolist()
        async with self._db.connection() as conn:
            fact_ids = _fact_ids(found, topics)
            current = await facts.current(conn, query.audience, fact_ids) if fact_ids else []
            read = await candidates.read_messages(conn, query.audience, [*scores, *sources])
        messages = {id: replace(each, text=mask_secrets(each.text)) for id, each in read.items()}

        hits = []
        for fact in map(_masked, current):
            score = float(lines[topics[fact.topic]])
            source = fact.message_id or MessageId(0)
            if only == "facts" or score >= scores.get(source, -np.inf):
                scores.pop(source, None)
                hits.append(Hit(score, messages.get(source), fact))
        hits += [Hit(float(score), messages[id]) for id, score in scores.items() if id in messages]
        return sorted(hits, key=lambda hit: -hit.score)[:limit]

    async def retrieve(self, query: Query) -> RecallResult:
        """Find the speaker's profile and the memories relevant to a turn, which may be none."""
        found, query_vectors = await self.score_candidates(query, TURN_TIMEOUT_SECONDS)
        chosen = select(found)
        exchanges = chosen.preferences + chosen.episodes
        async with self._db.connection() as conn:
            fact_ids = _fact_ids(found, chosen.topics)
            current = await facts.current_with_profile(conn, query.audience, fact_ids)
            outdated = await _outdated(conn, chosen.superseded, current)
            ids = [id for exchange in exchanges for id in exchange.ids]
            messages = await candidates.read_messages(conn, query.audience, ids) if ids else {}
            long = [id for id, each in messages.items() if len(each.text) > FOUND_CHARACTERS]
            closest = (
                await candidates.closest_chunks(conn, long, query_vectors)
                if long and query_vectors
                else {}
            )

        person = query.audience.speaker.person
        profile: list[Fact] = []
        stated: list[ScoredFact] = []
        episodes = EpisodeBuilder(messages, found.context.question.terms, closest, outdated)
        preferences: list[ScoredFact | Episode] = [*episodes.make(chosen.preferences)]
        for fact in map(_masked, current):
            if (own := fact.account_id in person) and fact.slot:
                profile.append(fact)
                continue
            scored = ScoredFact(chosen.topics[fact.topic], fact)
            (preferences if own and fact.kind is FactKind.PREFERENCE else stated).append(scored)
        return RecallResult(
            facts=tuple(sorted(stated, key=lambda each: -each.score)),
            preferences=tuple(sorted(preferences, key=lambda each: -each.score)),
            episodes=tuple(episodes.make(chosen.episodes)),
            profile=tuple(profile),
        )

    async def similar_topics(
        self, owner: Account, texts: Sequence[str], limit: int
    ) -> SimilarTopics:
        """Find the topics of a person's statements that are most like each of some texts.

        They come from every room, replaced ones too: this is for learning, never for a reply.
        """
        texts = [mask_secrets(clean(text)) for text in texts]
        embedded = await self._embed_query(texts)
        async with self._db.connection() as conn:
            pools = [
                await candidates.facts_in(conn, SearchScope.of_owner(owner), each)
                for each in embedded.vectors
            ]
        topics = []
        for text, own in zip(texts, pools, strict=True):
            matched = match([own], self._hashes(terms_of(text)), embedded.calibration)
            likeness = matched.closeness + matched.coverage / 2
            likeness[likeness < SIMILAR_ENOUGH] = -np.inf
            topics.append(list(best_of_each_topic(own, likeness, limit)))
        own = pools[0]
        unembedded = np.where(np.isnan(own.similarity), own.id, -np.inf)
        newest = list(best_of_each_topic(own, unembedded, MAX_UNEMBEDDED))
        return SimilarTopics(topics, newest, int(own.id.max(initial=0)))

    async def warm_up(self) -> None:
        """Load the embedder, or log why it cannot be used."""
        await self._embed_query(["Is anyone there?"])

    async def score_candidates(
        self, query: Query, timeout: float | None = None
    ) -> tuple[ScoredCandidates, QueryVector | None]:
        """Score every message and fact that the audience may have, and return the query's vector.

        If embedding takes more than `timeout` seconds, score by keywords and return no vector.
        """
        audience = query.audience
        speakers: dict[AccountId, str] = {}
        if not audience.is_direct and audience.hears_others:
            async with self._db.connection() as conn:
                speakers = await candidates.speaker_names(conn, audience.room.id)
        question = parse_query(
            query.text, audience.speaker.id, speakers, query.now, query.zone, query.follows
        )
        embedded = await self._embed_query([question.text], timeout)
        [vector] = embedded.vectors
        skip = (query.window.thread_id, query.window.first_position) if query.window else None
        advice = float(question.asks_advice)
        if embedded.calibration and vector:
            advice = embedded.calibration.asks_advice(vector.vector[None])
        context = ScoringContext(
            question, audience.speaker.person, advice, query.now.timestamp(), self._half_life_days
        )
        terms = self._hashes(question.terms)
        hashes = [term.tobytes() for term in terms]
        said, stated = SearchScope.of_messages(audience, skip), SearchScope.of_facts(audience)
        async with self._db.connection() as conn:
            listed = await make_shortlist(
                conn, stated, stated, _favoured(stated, context), vector, hashes
            )
            statements = await candidates.facts_in(conn, stated, vector, listed)
            sources = statements.source[best_first(statements.similarity, 50)].tolist()
            listed = await make_shortlist(
                conn, said, said, _favoured(said, context), vector, hashes, sources
            )
            messages = await candidates.messages_in(conn, said, vector, listed)
        if question.wants_last_session and len(messages.id):
            question = replace(question, periods=[last_session(messages)], wants_recap=True)
            context = replace(context, question=question)
        return score_candidates(context, messages, statements, terms, embedded.calibration), vector

    async def _embed_query(
        self, texts: Sequence[str], timeout: float | None = None
    ) -> _EmbeddedQuery:
        if not all(map(str.strip, texts)):
            return _EmbeddedQuery(None, [None] * len(texts))
        try:
            async with asyncio.timeout(timeout):
                calibration, vectors = await self._embeddings.embed(texts)
        except EmbedderUnavailable as error:
            log.warning("Searching by keywords alone. %s", error)
            return _EmbeddedQuery(None, [None] * len(texts))
        except TimeoutError:
            log.warning("Searching by keywords alone. The embedder did not answer in time.")
            self._embeddings.back_off()
            return _EmbeddedQuery(None, [None] * len(texts))
        return _EmbeddedQuery(calibration, [QueryVector(calibration.id, each) for each in vectors])

    def _hashes(self, terms: Iterable[str]) -> NDArray[np.uint32]:
        return np.frombuffer(hash_terms(self._db.cipher, terms), np.uint32)


def _favoured(scope: SearchScope, context: ScoringContext) -> list[SearchScope]:
    """List the parts of a scope whose rows can rank high on a weak match."""
    question, parts = context.question, [scope.of_people()]
    if question.named:
        parts.append(scope.said_by(question.named))
    if question.periods:
        parts.append(
            scope.said_during([(each.start, each.end + TOLD_FOR) for each in question.periods])
        )
    if context.advice:
        parts.append(scope.said_by(context.person).preferences(TextFlag.STATES_PREFERENCE.value))
    return parts


def _fact_ids(found: ScoredCandidates, topics: Iterable[int]) -> list[FactId]:
    return list(found.facts.id[np.isin(found.facts.topic, list(topics))].tolist())


async def _outdated(conn: Connection, superseded: list[FactId], current: list[Fact]) -> list[Fact]:
    """Read those of some quotable statements that no longer hold."""
    holding = {fact.claim for fact in current}
    read = await facts.get_many(conn, superseded) if superseded else []
    return [_masked(fact) for fact in read if fact.claim not in holding]


def _masked(fact: Fact) -> Fact:
    return replace(fact, text=mask_secrets(fact.text), quote=mask_secrets(fact.quote))
