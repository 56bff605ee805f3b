"""The entry points of search: a plain ranking, retrieval for a prompt, and similar facts."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from typing import Literal, TypeVar

import numpy as np

from rapport_memory.db import candidates, facts
from rapport_memory.db.database import Connection, Database
from rapport_memory.db.search_scope import SearchScope
from rapport_memory.ids import FactId, MessageId
from rapport_memory.recall.cutoff import select
from rapport_memory.recall.embeddings import Embeddings
from rapport_memory.recall.episodes import EpisodeBuilder, excerpt
from rapport_memory.recall.results import (
    Episode,
    Hit,
    Query,
    RecallResult,
    ScoredFact,
    SimilarTopics,
)
from rapport_memory.recall.scored_candidates import ScoredCandidates, best_of_each_topic
from rapport_memory.recall.scorer import Scorer
from rapport_memory.recall.similarity import match
from rapport_memory.recall.subqueries import subqueries
from rapport_memory.recall.terms import roots_of, terms_of
from rapport_memory.recall.text_features import CHUNK_BYTES
from rapport_memory.records import Account, Fact, FactKind, Message
from rapport_memory.secrets import mask_secrets
from rapport_memory.text import clean

DEFAULT_HALF_LIFE_DAYS = 180.0
TURN_TIMEOUT_SECONDS = 15
SIMILAR_ENOUGH = 0.2
MAX_UNEMBEDDED = 20

T = TypeVar("T")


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
        self.scorer = Scorer(db, embeddings, half_life_days)

    async def search(
        self, query: Query, limit: int = 10, only: Literal["facts", "messages"] | None = None
    ) -> list[Hit]:
        """Rank messages and current facts together, best first, with no cut-off for relevance.

        A fact that matches at least as well as its source message takes that message's place.
        """
        ways = await self.scorer.score_each_way(query, None, limit, own_first=False)
        return _best_of([await self._ranked(query, each, limit, only) for each in ways], limit)

    async def page(self, query: Query, offset: int, limit: int) -> tuple[list[Hit], bool]:
        """Give a part of the ranking, with long messages excerpted, and say whether more follow.

        A query without words lists the newest messages first.
        """
        wanted = offset + limit + 1
        ways = await self.scorer.score_each_way(
            query, TURN_TIMEOUT_SECONDS, wanted, own_first=False
        )
        if not (has_words := bool(query.text.strip())):
            ways = [replace(each, message_scores=each.messages.said_at) for each in ways]
        found, only = ways[-1], None if has_words else "messages"
        ranked = _best_of([await self._ranked(query, each, wanted, only) for each in ways], wanted)
        hits = ranked[offset : offset + limit]
        async with self._db.connection() as conn:
            closest = await _closest_chunks(conn, found, (h.message for h in hits if h.message))
        terms = found.context.question.terms
        for place, hit in enumerate(hits):
            if said := hit.message:
                short = replace(said, text=excerpt(said, terms, closest.get(said.id)))
                hits[place] = replace(hit, message=short)
        return hits, len(ranked) == wanted

    async def retrieve(self, query: Query) -> RecallResult:
        """Find the speaker's profile and the memories relevant to a turn, which may be none.

        Each query that the message holds is searched for by itself, and they take turns.
        """
        first, *others = [await self._retrieve_each_way(query, t) for t in subqueries(query.text)]
        parts = [*first, *chain.from_iterable(others)]
        return RecallResult(
            _in_turns([part.facts for part in parts], _identity),
            _in_turns([part.preferences for part in parts], _identity),
            _in_turns([part.episodes for part in parts], _identity),
            parts[0].profile,
            max(part.breadth for part in first),
            any(part.has_more for part in parts),
        )

    async def similar_topics(
        self, owner: Account, texts: Sequence[str], limit: int
    ) -> SimilarTopics:
        """Find the topics of a person's statements that are most like each of some texts.

        They come from every room, replaced ones too: this is for learning, never for a reply.
        """
        texts = [mask_secrets(clean(text)) for text in texts]
        topics = []
        for text in texts:
            embedded = await self.scorer.embed(text)
            async with self._db.connection() as conn:
                scope = SearchScope.of_owner(owner)
                own = await candidates.facts_in(conn, scope, embedded.vector if embedded else None)
            matched = match([own], self.scorer.hashed(terms_of(text), roots_of(text)), embedded)
            likeness = matched.closeness + matched.coverage / 2
            likeness[likeness < SIMILAR_ENOUGH] = -np.inf
            topics.append(list(best_of_each_topic(own, likeness, limit)))
        unembedded = np.where(np.isnan(own.similarity), own.id, -np.inf)
        newest = list(best_of_each_topic(own, unembedded, MAX_UNEMBEDDED))
        return SimilarTopics(topics, newest, int(own.id.max(initial=0)))

    async def warm_up(self) -> None:
        """Load the embedder, or log why it cannot be used."""
        await self.scorer.embed("Is anyone there?")

    async def _ranked(
        self, query: Query, found: ScoredCandidates, limit: int, only: str | None
    ) -> list[Hit]:
        wanted = np.where(found.messages.wanted, found.message_scores, -np.inf)
        # Equals keep one order whatever the limit, or pages would repeat some and skip others.
        rows = np.lexsort((-found.messages.id, -wanted))[: 0 if only == "facts" else limit]
        rows = rows[np.isfinite(wanted[rows])]
        scores = dict(zip(found.messages.id[rows].tolist(), wanted[rows], strict=True))
        lines = found.fact_scores if only else found.fact_scores_among_messages()
        lines = np.where(found.facts.wanted, lines, -np.inf)
        topics = best_of_each_topic(found.facts, lines, 0 if only == "messages" else limit)
        sources = found.facts.source[np.isin(found.facts.topic, list(topics))].tolist()
        async with self._db.connection() as conn:
            fact_ids = _fact_ids(found, topics)
            current = await facts.current(conn, query.audience, fact_ids) if fact_ids else []
            read = await candidates.read_messages(conn, query.audience, [*scores, *sources])
        messages = {id: replace(each, text=mask_secrets(each.text)) for id, each in read.items()}

        hits = []
        places = {topic: place for place, topic in enumerate(topics)}
        for fact in map(_masked, sorted(current, key=lambda each: places[each.topic])):
            score = float(lines[topics[fact.topic]])
            source = fact.message_id or MessageId(0)
            if only == "facts" or score >= scores.get(source, -np.inf):
                scores.pop(source, None)
                hits.append(Hit(score, messages.get(source), fact))
        hits += [Hit(float(score), messages[id]) for id, score in scores.items() if id in messages]
        return sorted(hits, key=lambda hit: -hit.score)[:limit]

    async def _retrieve_each_way(self, query: Query, text: str) -> list[RecallResult]:
        query = replace(query, text=text)
        ways = await self.scorer.score_each_way(query, TURN_TIMEOUT_SECONDS, own_first=True)
        return [await self._retrieve(query, found) for found in ways]

    async def _retrieve(self, query: Query, found: ScoredCandidates) -> RecallResult:
        chosen = select(found)
        async with self._db.connection() as conn:
            fact_ids = _fact_ids(found, chosen.topics)
            current = await facts.current_with_profile(conn, query.audience, fact_ids)
            outdated = await _outdated(conn, chosen.superseded, current)
            ids = [id for exchange in chosen.preferences + chosen.episodes for id in exchange.ids]
            messages = await candidates.read_messages(conn, query.audience, ids)
            closest = await _closest_chunks(conn, found, messages.values())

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
            breadth=found.context.breadth if chosen.episodes else 0,
            has_more=chosen.has_more,
        )


def _best_of(rankings: Sequence[list[Hit]], limit: int) -> list[Hit]:
    """Merge rankings, in which each message counts as the one that scores it highest has it."""
    best: dict[Hashable, int] = {}
    hits = [(way, hit) for way, ranking in enumerate(rankings) for hit in ranking]
    merged = []
    for way, hit in sorted(hits, key=lambda pair: -pair[1].score):
        if best.setdefault(hit.message.id if hit.message else hit.fact, way) == way:
            merged.append(hit)
    return merged[:limit]


def _in_turns(lists: Sequence[Sequence[T]], key: Callable[[T], Hashable]) -> tuple[T, ...]:
    """Take the first of each list, then the second of each, and nothing twice."""
    merged: dict[Hashable, T] = {}
    for each in filter(None, chain.from_iterable(zip_longest(*lists))):
        merged.setdefault(key(each), each)
    return tuple(merged.values())


def _identity(memory: ScoredFact | Episode) -> Hashable:
    if isinstance(memory, ScoredFact):
        return memory.fact.id
    return tuple((each.id, each.text) for each in memory.messages)


async def _closest_chunks(
    conn: Connection, found: ScoredCandidates, messages: Iterable[Message]
) -> dict[MessageId, int]:
    long = [each.id for each in messages if len(each.text) > CHUNK_BYTES]
    return (
        await candidates.closest_chunks(conn, long, found.vector) if long and found.vector else {}
    )


def _fact_ids(found: ScoredCandidates, topics: Iterable[int]) -> list[FactId]:
    rows = np.isin(found.facts.topic, list(topics)) & found.facts.wanted
    return list(found.facts.id[rows].tolist())


async def _outdated(conn: Connection, superseded: list[FactId], current: list[Fact]) -> list[Fact]:
    """Read those of some quotable statements that no longer hold."""
    holding = {fact.claim for fact in current}
    read = await facts.get_many(conn, superseded) if superseded else []
    return [_masked(fact) for fact in read if fact.claim not in holding]


def _masked(fact: Fact) -> Fact:
    return replace(fact, text=mask_secrets(fact.text), quote=mask_secrets(fact.quote))
