"""Small queries, answered a group at a time, mostly with one statement and no lock.

The group is searched in the view that the process already has. The statement that fetches the
results also reads the collection's sequence number, which shows if that view was current.
Each way of answering returns None where the next, slower one must be taken.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

from hashkin.engine import searching, selecting
from hashkin.engine.core import Engine
from hashkin.engine.loaded_index import FEW_CHANGES, LoadedIndex
from hashkin.engine.searching import Answer, Query
from hashkin.engine.view import Snapshot, View
from hashkin.errors import ConflictError, HashkinError, InvalidInputError
from hashkin.index import Hits
from hashkin.store import history, results
from hashkin.store.results import Glimpse, Rows

if TYPE_CHECKING:
    from hashkin.store.async_connection import AsyncConnection

# What a quick query may touch: about a millisecond's worth.
_MOST_RESULTS = 100
_MOST_BYTES = 8_000_000

Outcomes: TypeAlias = Sequence[Answer | Exception]
"""A query that is refused gets its error, and spoils no other."""


def current_view(engine: Engine, name: str) -> View | None:
    replica = engine.loaded.get(name)
    return replica.view if replica else None


def is_busy(engine: Engine, name: str) -> bool:
    replica = engine.loaded.get(name)
    return replica is not None and replica.is_busy


def is_quick(view: View, query: Query) -> bool:
    search = view.settled(query.search)
    if len(query.subjects) != 1 or isinstance(query.subjects, list):
        return False
    if search.offset + search.k > _MOST_RESULTS:
        return False
    allowed = selecting.known_selection(view, query.filter) if query.filter else None
    if query.filter and allowed is None and not selecting.is_remembered(view, query.filter):
        return False
    try:
        return view.index.bytes_read(search, allowed) <= _MOST_BYTES
    except ConflictError:
        return True  # it is refused at once


def answers_if_current(engine: Engine, name: str, queries: Sequence[Query]) -> list[Answer] | None:
    """None if the view is behind, or refuses a query, which the present one might not."""
    if (view := current_view(engine, name)) is None:
        return None
    if (hits := _hits_if_all_known(view, queries)) is None:
        return None
    seen = results.glimpse(engine.database, view.collection, searching.keys_of(hits))
    return _answers(view, hits, seen.rows) if seen and _is_current(view, seen) else None


async def answers_over(
    line: "AsyncConnection", engine: Engine, name: str, queries: Sequence[Query]
) -> list[Answer] | None:
    """As `answers_if_current` and then `answers_if_near`, awaiting one statement or a few."""
    replica = engine.loaded.get(name)
    if replica is None or (view := replica.view) is None:
        return None
    if not replica.is_busy:
        if (hits := _hits_if_all_known(view, queries)) is None:
            return None
        seen = await results.glimpse_over(line, view.collection, searching.keys_of(hits))
        if seen and _is_current(view, seen):
            return _answers(view, hits, seen.rows)
    view = await _caught_up(line, replica, view, queries)
    if view is None or (hits := _hits_if_all_known(view, queries)) is None:
        return None
    # The view is now newer than the queries. Later writes matter only if they touch a result.
    keys = searching.keys_of(hits)
    seen = await results.glimpse_over(line, view.collection, keys)
    return _answers(view, hits, seen.rows) if seen and seen.rows.keys() >= set(keys) else None


async def _caught_up(
    line: "AsyncConnection", replica: LoadedIndex, view: View, queries: Sequence[Query]
) -> View | None:
    """The view as of now, with the queries' filters. None unless the queries are quick in it."""
    filters = [query.filter for query in queries if query.filter]
    if any(selecting.known_selection(view, own) is None for own in filters):
        return None
    news = await history.news(line, view.collection, view.version, FEW_CHANGES)
    if news is None or (later := replica.view_after(view, news)) is None:
        return None
    for own in filters:
        selecting.carry_forward(view, later, own, news.items)
    return later if all(is_quick(later, query) for query in queries) else None


def _is_current(view: View, seen: Glimpse) -> bool:
    return (seen.sequence, seen.active_model) == (view.collection.sequence, view.version)


def _answers(view: View, hits: Sequence[Hits], rows: Rows) -> list[Answer]:
    return [searching.answer(view, [own], rows) for own in hits]


def _hits_if_all_known(view: View, queries: Sequence[Query]) -> list[Hits] | None:
    found = [_hits_if_known(view, query) for query in queries]
    hits = [own[0] for own in found if own]
    return hits if len(hits) == len(queries) else None


def _hits_if_known(view: View, query: Query) -> list[Hits] | None:
    allowed = selecting.known_selection(view, query.filter) if query.filter else None
    if isinstance(query.subjects, list) or (query.filter and allowed is None):
        return None
    try:
        return searching.hits_among(view, query, query.subjects, allowed, None)
    except HashkinError:
        return None


def answers_if_near(engine: Engine, name: str, queries: Sequence[Query]) -> Outcomes | None:
    """After catching up, if that is quick too."""
    if (replica := engine.loaded.get(name)) is None:
        return None
    with replica.snapshot_if_near() as snapshot:
        if snapshot is None or not all(is_quick(snapshot.view, query) for query in queries):
            return None
        return _outcomes_in(snapshot, queries)


def answers_now(engine: Engine, name: str, queries: Sequence[Query]) -> Outcomes:
    """After catching up, however long that takes."""
    with engine.snapshot(name) as snapshot:
        return _outcomes_in(snapshot, queries)


def _outcomes_in(snapshot: Snapshot, queries: Sequence[Query]) -> Outcomes:
    found = [_hits_or_refusal(snapshot, query) for query in queries]
    keys = searching.keys_of(own[0] for own in found if isinstance(own, list))
    rows = results.fetch(snapshot.connection, snapshot.collection, keys)
    return [
        searching.answer(snapshot.view, own, rows) if isinstance(own, list) else own
        for own in found
    ]


def _hits_or_refusal(snapshot: Snapshot, query: Query) -> list[Hits] | Exception:
    try:
        return searching.hits_in(snapshot, query)
    except (ConflictError, InvalidInputError) as refusal:
        return refusal
