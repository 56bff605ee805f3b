"""From a query to its scored candidates: parse it, embed it, read the rows and score them."""

import asyncio
import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rapport_memory.db import candidates, names
from rapport_memory.db.database import Database
from rapport_memory.db.search_scope import SearchScope
from rapport_memory.ids import AccountId
from rapport_memory.models.embedder import EmbedderUnavailable
from rapport_memory.recall.embeddings import EmbeddedQuery, Embeddings
from rapport_memory.recall.query_parser import ParsedQuery, may_name, parse_query
from rapport_memory.recall.results import Query, SearchFilter
from rapport_memory.recall.scored_candidates import ScoredCandidates, best_first, score_candidates
from rapport_memory.recall.scores import TOLD_FOR, ScoringContext
from rapport_memory.recall.sessions import last_session
from rapport_memory.recall.shortlist import make_shortlist
from rapport_memory.recall.similarity import QueryTerms
from rapport_memory.recall.text_features import TextFlag, hash_terms
from rapport_memory.records import Audience
from rapport_memory.team import NO_TEAM_MEMORY

log = logging.getLogger(__name__)

FACTS_WITH_SOURCES = 50  # the messages behind so many facts join a shortlist


class Scorer:
    """Scores by meaning and by keywords, or by keywords alone if the embedder fails."""

    def __init__(self, db: Database, embeddings: Embeddings, half_life_days: float | None) -> None:
        self._db = db
        self._embeddings = embeddings
        self._half_life_days = half_life_days

    async def score(
        self, query: Query, timeout: float | None = None, at_least: int = 0
    ) -> ScoredCandidates:
        """Score what the audience may have: all of it, or a shortlist with the best `at_least`.

        Only those who spoke in the room can be named. If embedding takes more than `timeout`
        seconds, score by keywords.
        """
        question = _parsed(query, await self._speakers(query.audience))
        return await self._score(query, question, query.audience, timeout, at_least)

    async def score_each_way(
        self, query: Query, timeout: float | None = None, at_least: int = 0, *, own_first: bool
    ) -> list[ScoredCandidates]:
        """Score a query once for each way in which team memory lets it be meant.

        A name from another room may be a colleague who spoke, or a word to look for, as in "lunch
        with Ada". With `own_first`, the room's and the speaker's own messages are also scored by
        themselves, so that a hundred colleagues' "my flight" cannot crowd out the speaker's.
        """
        audience, speakers = query.audience, await self._speakers(query.audience)
        literal = _parsed(query, speakers)
        async with self._db.connection() as conn:
            has_team = await candidates.has_team_memory(conn, audience)
            if has_team:
                is_named = may_name(f"{query.follows} {query.text}")
                speakers |= await names.colleagues_named(conn, audience, is_named)
        ways = [(literal, audience)]
        if has_team and own_first:
            # "What did we discuss on Monday?" is about this conversation, not everyone's Monday.
            own = replace(audience, team=NO_TEAM_MEMORY)
            ways = [(literal, own), *ways * literal.has_subject]
        if has_team and (named := _parsed(query, speakers)).named != literal.named:
            ways.append((named, audience))
        return [await self._score(query, *way, timeout, at_least) for way in ways]

    async def _speakers(self, audience: Audience) -> dict[AccountId, str]:
        if audience.is_direct or not audience.hears_others:
            return {}
        async with self._db.connection() as conn:
            return await candidates.speaker_names(conn, audience.room.id)

    async def _score(
        self,
        query: Query,
        question: ParsedQuery,
        hearer: Audience,
        timeout: float | None,
        at_least: int,
    ) -> ScoredCandidates:
        """Score `hearer`'s messages, and all of the query's facts: only those show what holds."""
        audience = query.audience
        embedded = await self.embed(question.text, timeout)
        if embedded and embedded.is_small_talk:
            question = replace(question, has_subject=False)
        context = ScoringContext(
            question,
            audience.speaker.person,
            embedded.advice if embedded else float(question.asks_advice),
            embedded.breadth if embedded else 0,
            query.now.timestamp(),
            self._half_life_days,
        )
        terms = self.hashed(question.terms, question.roots)
        vector = embedded.vector if embedded else None
        hashes = [term.tobytes() for term in terms.hashes]
        skip = (query.window.thread_id, query.window.first_position) if query.window else None

        async with self._db.connection() as conn:
            scope = SearchScope.of_facts(audience)
            wanted = _filtered(scope, query.filter)
            listed = await make_shortlist(
                conn, scope, wanted, _favoured(wanted, context), vector, hashes, (), at_least
            )
            facts = await candidates.facts_in(conn, scope, vector, listed, wanted)
            sources = facts.source[best_first(facts.similarity, FACTS_WITH_SOURCES)].tolist()
            scope = SearchScope.of_messages(hearer, skip)
            wanted = _filtered(scope, query.filter)
            listed = await make_shortlist(
                conn, scope, wanted, _favoured(wanted, context), vector, hashes, sources, at_least
            )
            messages = await candidates.messages_in(conn, scope, vector, listed, wanted)
        if question.wants_last_session and len(messages.id):
            question = replace(question, periods=[last_session(messages)], wants_recap=True)
            context = replace(context, question=question)
        return score_candidates(context, messages, facts, terms, embedded)

    async def embed(self, text: str, timeout: float | None = None) -> EmbeddedQuery | None:
        """Embed a query, or log why it cannot be."""
        try:
            async with asyncio.timeout(timeout):
                return await self._embeddings.embed_query(text) if text.strip() else None
        except EmbedderUnavailable as error:
            log.warning("Searching by keywords alone. %s", error)
        except TimeoutError:
            log.warning("Searching by keywords alone. The embedder did not answer in time.")
            self._embeddings.back_off()
        return None

    def hashed(self, terms: Iterable[str], roots: Iterable[str]) -> QueryTerms:
        def hashes(words: Iterable[str]) -> NDArray[np.uint32]:
            return np.frombuffer(hash_terms(self._db.cipher, words), np.uint32)

        own = hashes(terms)
        further = np.setdiff1d(hashes(roots), own)
        return QueryTerms(np.concatenate([own, further]), first_root=len(own))


def _parsed(query: Query, speakers: Mapping[AccountId, str]) -> ParsedQuery:
    asker = query.audience.speaker.id
    return parse_query(query.text, asker, speakers, query.now, query.zone, query.follows)


def _filtered(scope: SearchScope, wanted: SearchFilter) -> SearchScope:
    scope = scope.of_bot() if wanted.only_replies else scope
    scope = scope if wanted.authors is None else scope.said_by(wanted.authors)
    scope = scope if wanted.rooms is None else scope.said_in(wanted.rooms)
    return scope.said_during([(wanted.period.start, wanted.period.end)]) if wanted.period else scope


def _favoured(scope: SearchScope, context: ScoringContext) -> list[SearchScope]:
    """List the parts of a scope whose rows can rank high on a weak match."""
    question, parts = context.question, [scope.of_people()]
    if question.named:
        parts.append(scope.said_by(question.named))
    if question.periods:
        parts.append(scope.said_during([(p.start, p.end + TOLD_FOR) for p in question.periods]))
    if question.periods and question.wants_recap:
        parts.append(scope.said_during([(p.start, p.end) for p in question.periods]))
    if context.advice:
        parts.append(scope.said_by(context.person).preferences(TextFlag.STATES_PREFERENCE.value))
    return parts
