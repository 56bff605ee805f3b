"""Recall in a team's database: its time and what it finds, beside the exact ranking."""

import resource
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from statistics import fmean, median, quantiles

from benchmarks.recall.exact import ExactRanking
from benchmarks.recall.quality import ask
from benchmarks.recall.team import DEPARTMENT, OUTSIDER, TEAM, Team
from rapport_memory.db.vectors import indexed, literal
from rapport_memory.models.embedder import Embedder
from rapport_memory.recall.embeddings import Embeddings
from rapport_memory.recall.recall import Recall
from rapport_memory.recall.results import Query

Timed = Callable[[int], Awaitable[object]]
TIMED_EVERY = 6  # questions
COMPARED_EVERY = 4  # the exact ranking is slow


async def time_recall(embedder: Embedder, small: Team, large: Team) -> None:
    embeddings = Embeddings(embedder)
    calls: dict[str, Timed] = {}
    for team in (small, large):
        recall, queries = Recall(team.db, embeddings), _queries(team, TEAM, TIMED_EVERY)
        size = f"{await _visible(team, queries[0]):,}"
        calls[f"{size} | recall"] = partial(_retrieve, recall, queries)
        calls[f"{size} | bare HNSW top 10"] = partial(_bare, team, embeddings, queries)
    for name in (DEPARTMENT, OUTSIDER):
        own = _queries(large, [name], 1)
        calls[f"{await _visible(large, own[0]):,} in the large table | recall"] = partial(
            _retrieve, recall, own
        )
    times = await _in_turns(list(calls.values()), len(queries))
    print(f"\n| Visible messages | Search | Median | Slowest tenth from | Ratio |\n{'|---' * 5}|")
    for name, own_times in zip(calls, times, strict=True):
        middle, slow = median(own_times), quantiles(own_times, n=10)[-1]
        print(f"| {name} | {middle:.0f} ms | {slow:.0f} ms | {middle / median(times[0]):.2f} |")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"\nThe process's peak memory: {peak:.0f} MB", flush=True)


async def report_sizes(team: Team) -> None:
    async with team.db.connection() as conn:
        rows = await conn.rows(
            """SELECT relname::text, pg_relation_size(oid) / 2^20 AS size FROM pg_class
            WHERE relname ~ '^message_(search|chunks)(_gin|_hnsw.*)?$' ORDER BY 1"""
        )
    print(", ".join(f"{row['relname']}: {row['size']:.0f} MB" for row in rows))
    print(f"The two indexes were built in {team.build_seconds:.0f} s.", flush=True)


async def compare_with_exact(embedder: Embedder, team: Team) -> None:
    recall = Recall(team.db, Embeddings(embedder))
    print(
        "\n| Visible messages | Questions | Recall@10 | Of the exact ranking | Ratio "
        f"| The same first ten |\n{'|---' * 6}|"
    )
    for names, every in ((TEAM, COMPARED_EVERY), ([DEPARTMENT], 2), ([OUTSIDER], 2)):
        rows, whole = [], await ExactRanking.of(team.db, team.stored[names[0]].audience)
        for stored in map(team.stored.__getitem__, names):
            for question in stored.conversation.questions[::every]:
                query, evidence = ask(stored, question["question"]), stored.evidence(question)
                found, exact = await whole.first_ten(recall.scorer, query)
                shares = (len(each & evidence) / len(evidence) for each in (found, exact))
                rows.append((*shares, len(found & exact) / len(exact)))
        own, best, same = map(fmean, zip(*rows, strict=True))
        print(
            f"| {await _visible(team, query):,} | {len(rows)} | {own:.3f} | {best:.3f} "
            f"| {own / best:.3f} | {same:.1%} |",
            flush=True,
        )


def _queries(team: Team, names: Sequence[str], every: int) -> list[Query]:
    return [
        ask(team.stored[name], question["question"])
        for name in names
        for question in team.stored[name].conversation.questions[::every]
    ]


async def _visible(team: Team, query: Query) -> int:
    async with team.db.connection() as conn:
        count = "SELECT count(*) FROM message_search WHERE room_id = %s"
        return int(await conn.value(count, [query.audience.room.id]))


async def _retrieve(recall: Recall, queries: Sequence[Query], number: int) -> object:
    return await recall.retrieve(queries[number % len(queries)])


async def _bare(
    team: Team, embeddings: Embeddings, queries: Sequence[Query], number: int
) -> object:
    """Embed the question and take its ten nearest chunks, unfiltered, at pgvector's defaults."""
    calibration, [vector] = await embeddings.embed([queries[number].text])
    async with team.db.connection() as conn:
        return await conn.column(
            f"""SELECT id FROM message_chunks WHERE embedder = {calibration.id}
            ORDER BY {indexed("vector", calibration.width)} <#> %s::halfvec LIMIT 10""",
            [literal(vector)],
        )


async def _in_turns(calls: Sequence[Timed], count: int) -> list[list[float]]:
    """Time calls in milliseconds. They take turns, so that other load falls on all alike."""
    times: list[list[float]] = [[] for _ in calls]
    for number in range(count):
        for step in range(len(calls)):
            turn = (number + step) % len(calls)
            started = time.perf_counter()
            await calls[turn](number)
            times[turn].append(1000 * (time.perf_counter() - started))
    return times
