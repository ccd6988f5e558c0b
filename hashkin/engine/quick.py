"""Small queries, answered a group at a time, mostly with one statement and no lock.

The group is searched in the view that the process already has. The statement that fetches the
results also reads the collection's counter, which shows whether that view was still current.
"""

from collections.abc import Sequence
from typing import TypeAlias

from hashkin.engine import searching, selecting
from hashkin.engine.core import Engine
from hashkin.engine.searching import Answer, Query
from hashkin.engine.view import Snapshot, View
from hashkin.errors import ConflictError, HashkinError, InvalidInputError
from hashkin.index import Hits
from hashkin.store import results

# What a quick query may touch: about a millisecond's worth.
_MOST_RESULTS = 100
_MOST_CANDIDATES = 2_000
_MOST_NUMBERS = 2_000_000

Outcomes: TypeAlias = Sequence[Answer | Exception]
"""A query that is refused gets its error, and spoils no other."""


def current_view(engine: Engine, name: str) -> View | None:
    replica = engine.replicas.get(name)
    return replica.view if replica else None


def is_busy(engine: Engine, name: str) -> bool:
    replica = engine.replicas.get(name)
    return replica is not None and replica.is_busy


def is_quick(view: View, query: Query) -> bool:
    search, index = query.search, view.index
    reads_everything = search.mode == "exact" or search.exhaustive or index.model is None
    return (
        len(query.subjects) == 1
        and not isinstance(query.subjects, list)
        and search.offset + search.k <= _MOST_RESULTS
        and (search.candidates or 0) <= _MOST_CANDIDATES
        and not (reads_everything and len(index) * index.dimensions > _MOST_NUMBERS)
        and (query.filter is None or selecting.is_remembered(view, query.filter))
    )


def answers_if_current(engine: Engine, name: str, queries: Sequence[Query]) -> list[Answer] | None:
    """None if the view is behind, or refuses a query, which the present one might not."""
    if (view := current_view(engine, name)) is None:
        return None
    found = [_hits_if_known(view, query) for query in queries]
    hits = [own[0] for own in found if own]
    if len(hits) < len(queries):
        return None
    seen = results.glimpse(engine.database, view.collection, searching.keys_of(hits))
    if seen is None or (seen.counter, seen.active_model) != (view.collection.counter, view.version):
        return None
    return [searching.answer(view, [own], seen.rows) for own in hits]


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
    if (replica := engine.replicas.get(name)) is None:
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
