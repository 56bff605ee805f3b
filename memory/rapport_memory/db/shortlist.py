"""Picking rows out of a scope that is too large to read whole. `recall/shortlist.py` uses these."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rapport_memory.db.database import Connection
from rapport_memory.db.search_index import SearchTable
from rapport_memory.db.search_scope import SearchScope
from rapport_memory.db.vectors import QueryVector, indexed, vector_params

SAMPLE_ROWS = 3000
NEIGHBOURS_BEFORE, NEIGHBOURS_AFTER = 2, 3
MOST_CANDIDATES = 1000  # pgvector's limit on `hnsw.ef_search`


@dataclass(frozen=True)
class Sample:
    """Evenly spread rows of a table, each of which stands for `step` rows."""

    step: float
    rows: int
    in_scopes: list[int]  # how many of them each scope has
    terms: bytes  # those of the first scope's rows, end to end


async def count(conn: Connection, scope: SearchScope, most: int) -> int:
    """Count a scope's rows, up to a number."""
    rows = f"SELECT FROM {scope.table} f WHERE {scope.condition} LIMIT {most:d}"
    return int(await conn.value(f"SELECT count(*) FROM ({rows}) few", scope.params))


async def sample(conn: Connection, scope: SearchScope, parts: Sequence[SearchScope]) -> Sample:
    """Sample a table for a scope, and for parts of it."""
    counts = ", ".join(f"count(*) FILTER (WHERE {each.condition})" for each in (scope, *parts))
    # The golden ratio shifts each id within its step, so that no rhythm of the ids shows.
    [row] = await conn.rows(
        f"""WITH ids AS (
            SELECT min(id) AS first, greatest((max(id) - min(id)) / {SAMPLE_ROWS}.0, 1) AS step
            FROM {scope.table})
        SELECT (SELECT step::float FROM ids), count(*) AS rows, ARRAY[{counts}] AS in_scopes,
            coalesce(string_agg(terms, '') FILTER (WHERE {scope.condition}), '') AS terms
        FROM {scope.table} f WHERE id = ANY(ARRAY(
            SELECT (first + floor(step::float * (n + n * 0.618::float - floor(n * 0.618::float))))
                ::bigint
            FROM ids, generate_series(0, {SAMPLE_ROWS}) n))""",
        scope.params,
    )
    return Sample(**row)


async def count_having(
    conn: Connection, scope: SearchScope, terms: Sequence[bytes], most: int, by_index: bool
) -> list[int]:
    """Count the rows that have each term, up to a number."""
    if by_index:
        counts = (
            f"""(SELECT count(*) FROM (SELECT FROM {scope.table} f WHERE {scope.condition}
                AND {has_all([term], by_index)} LIMIT {most:d}) few)"""
            for term in terms
        )
        return list(await conn.value(f"SELECT ARRAY[{', '.join(counts)}]", scope.params))
    counts = (f"count(*) FILTER (WHERE {_has(term)})" for term in terms)
    query = f"SELECT ARRAY[{', '.join(counts)}] FROM {scope.table} f WHERE {scope.condition}"
    return list(await conn.value(query, scope.params))


async def nearest(
    conn: Connection, scope: SearchScope, query: QueryVector, limit: int, by_index: bool
) -> list[int]:
    """List the rows of the chunks that are nearest to a query, a row once for each.

    The index may give up early and return fewer, where few of its nearest are in the scope.
    """
    params, width = {**scope.params, **vector_params(query)}, len(query.vector)
    if not by_index:
        return await conn.column(
            f"""SELECT id FROM {scope.table.chunks} c JOIN {scope.table} f USING (id)
            WHERE c.embedder = %(embedder)s::integer AND {scope.condition}
            ORDER BY vector <#> %(vector)s::halfvec LIMIT {limit:d}""",
            params,
        )
    async with conn.raw.transaction():
        # A scan ends after `ef_search` chunks. From pgvector 0.8 on, it can go on until enough
        # have passed the filter. The cast loads pgvector, which defines the setting.
        await conn.execute(
            f"""SELECT '[1]'::halfvec;
            SET LOCAL hnsw.ef_search = {min(limit, MOST_CANDIDATES):d};
            SELECT set_config('hnsw.iterative_scan', 'relaxed_order', true)
            WHERE current_setting('hnsw.iterative_scan', true) IS NOT NULL"""
        )
        # As a subquery for each chunk, the scope leaves the planner no other order of joining.
        return await conn.column(
            f"""SELECT id FROM {scope.table.chunks} c WHERE embedder = {query.embedder:d}
                AND (SELECT true FROM {scope.table} f WHERE f.id = c.id AND {scope.condition})
            ORDER BY {indexed("vector", width)} <#> {indexed("%(vector)s::halfvec", width)}
            LIMIT {limit:d}""",
            params,
        )


async def best_by_terms(
    conn: Connection,
    scope: SearchScope,
    weights: Mapping[bytes, float],
    limit: int,
    among: tuple[str, int] | None,
) -> tuple[list[int], int]:
    """List the rows whose terms weigh most, the newest of equals first, and count those compared.

    `among` is a `tsquery` for the inverted index, and the most of its matches to read.
    """
    weight = " + ".join(f"{each:f}::float * ({_has(term)})::int" for term, each in weights.items())
    matches = f"lexemes(terms) @@ %(words)s::tsquery LIMIT {among[1]:d}" if among else "true"
    rows = await conn.rows(
        f"""SELECT id, count(*) OVER () AS compared FROM (
            SELECT id, said_at, {weight} AS weight FROM {scope.table} f
            WHERE {scope.condition} AND {matches}) weighed
        WHERE weight > 0 ORDER BY weight DESC, said_at DESC LIMIT {limit:d}""",
        {**scope.params, "words": among and among[0]},
    )
    return [row["id"] for row in rows], rows[0]["compared"] if rows else 0


async def newest(conn: Connection, scope: SearchScope, limit: int) -> list[int]:
    order = "id" if scope.table is SearchTable.FACTS else "said_at DESC, id"  # as it is indexed
    return await conn.column(
        f"""SELECT id FROM {scope.table} f WHERE {scope.condition}
        ORDER BY {order} DESC LIMIT {limit:d}""",
        scope.params,
    )


async def with_neighbours(
    conn: Connection, table: SearchTable, ids: Sequence[int], pause_seconds: int
) -> list[int]:
    """Add the messages around these and their sessions' first, or the other facts on their topics.

    No scope applies here, so read the result through one.
    """
    if table is SearchTable.FACTS:
        query = """SELECT id FROM facts WHERE topic = ANY(ARRAY(
            SELECT topic FROM facts WHERE id = ANY(%s::bigint[])))"""
    else:
        query = f"""SELECT DISTINCT unnest(ARRAY(
            SELECT id FROM message_search WHERE thread_id = m.thread_id AND position
                BETWEEN m.position - {NEIGHBOURS_BEFORE} AND m.position + {NEIGHBOURS_AFTER})
            || (SELECT id FROM message_search WHERE thread_id = m.thread_id
                AND said_at >= m.said_at - interval '{pause_seconds:d} s' ORDER BY said_at LIMIT 1))
            FROM message_search m WHERE id = ANY(%s::bigint[])"""
    return await conn.column(query, [list(ids)])


def has_all(terms: Sequence[bytes], by_index: bool) -> str:
    """Test for some terms. Without the inverted index, its expression is slow to work out."""
    if by_index and terms:
        return f"lexemes(terms) @@ '{' & '.join(term.hex() for term in terms)}'::tsquery"
    return " AND ".join(map(_has, terms)) or "true"


def _has(term: bytes) -> str:
    """Test for a term. Four bytes that span two other terms match too, but next to never."""
    return f"position('\\x{term.hex()}'::bytea IN terms) > 0"
