"""Which items pass a filter.

The first use of a filter asks the database's index of terms. The result is kept as a mask over
the search index, and from then on only items that change are looked at.
"""

import operator
from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from hashkin.arrays import Flags, Integers
from hashkin.engine.view import Snapshot, View
from hashkin.filters import ID, PREDICTED_LABEL, AllOf, AnyOf, Condition, Filter, Not
from hashkin.index import Selection
from hashkin.store import items, terms
from hashkin.store.items import Item
from hashkin.store.terms import Wanted, sortable

_FILTERS_KEPT = 32
_CHANGES_WORTH_CHECKING = 5_000


def _cache_key(filter_: Filter) -> str:
    return repr(filter_)  # as a tuple, true would equal 1


def is_remembered(view: View, filter_: Filter) -> bool:
    """Whether the filter's result is at hand, or only needs the latest changes looked at."""
    counter, known = view.selections.get(_cache_key(filter_), (-1, None))
    return known is not None and view.collection.counter - counter <= _CHANGES_WORTH_CHECKING


def known_selection(view: View, filter_: Filter) -> Selection | None:
    """The filter's result, if it has been worked out for this very moment."""
    counter, known = view.selections.get(_cache_key(filter_), (-1, None))
    return known if counter == view.collection.counter else None


def selection(snapshot: Snapshot, filter_: Filter) -> Selection:
    view, key, now = snapshot.view, _cache_key(filter_), snapshot.collection.counter
    counter, known = view.selections.get(key, (-1, None))
    if known is None or not 0 <= now - counter <= _CHANGES_WORTH_CHECKING:
        known = view.index.select(np.flatnonzero(_key_flags(snapshot, filter_)))
    elif counter < now:
        changed = items.changed_between(snapshot.connection, snapshot.collection.id, counter, now)
        known = view.index.select(_passing(view, filter_, list(changed)), known)
    if counter <= now:
        _remember(view, key, known)
    return known


def carry_forward(before: View, after: View, filter_: Filter, changed: Sequence[Item]) -> None:
    """Make a filter's result known in a later view, given the items written in between."""
    known = known_selection(before, filter_)
    if known is not None and before.collection.counter < after.collection.counter:
        passing = _passing(after, filter_, changed)
        _remember(after, _cache_key(filter_), after.index.select(passing, known))


def _remember(view: View, key: str, known: Selection) -> None:
    view.selections.pop(key, None)
    view.selections[key] = view.collection.counter, known
    for oldest in list(view.selections)[:-_FILTERS_KEPT]:
        view.selections.pop(oldest, None)


def matching_keys(snapshot: Snapshot, filter_: Filter) -> Integers:
    """Ascending."""
    keys = snapshot.view.index.keys()
    return keys[_key_flags(snapshot, filter_)[keys]]


def _key_flags(snapshot: Snapshot, filter_: Filter) -> Flags:
    """Whether each key ever given out passes. The flags of deleted keys mean nothing."""
    if isinstance(filter_, Condition):
        flags = np.zeros(snapshot.collection.next_key, bool)
        flags[_keys_meeting(snapshot, filter_)] = True
        return flags
    return _combined(filter_, lambda part: _key_flags(snapshot, part))


def _combined(filter_: AllOf | AnyOf | Not, flags_of: Callable[[Filter], Flags]) -> Flags:
    if isinstance(filter_, Not):
        return ~flags_of(filter_.part)
    join = operator.and_ if isinstance(filter_, AllOf) else operator.or_
    return reduce(join, map(flags_of, filter_.parts))


def _keys_meeting(snapshot: Snapshot, condition: Condition) -> Integers:
    if condition.field == ID:
        return items.keys_by_id(snapshot.connection, snapshot.collection.id, condition)
    wanted, index = Wanted.by(condition), snapshot.view.index
    if condition.field != PREDICTED_LABEL:
        return terms.keys_with(snapshot.connection, snapshot.collection.id, wanted)
    categories = () if index.model is None else index.model.categories
    chosen = np.flatnonzero([wanted.accepts(sortable(label)) for label in categories])
    return index.keys_predicted(chosen) if len(chosen) else chosen


def _passing(view: View, filter_: Filter, rows: Sequence[Item]) -> Integers:
    keys = [row.key for row in rows]
    row_terms = [terms.terms_of(row.labels, row.metadata) for row in rows]

    def flags_of(part: Filter) -> Flags:
        if not isinstance(part, Condition):
            return _combined(part, flags_of)
        wanted = Wanted.by(part)
        if part.field == ID:
            return np.array([wanted.accepts(sortable(row.id)) for row in rows], bool)
        if part.field == PREDICTED_LABEL:
            labels = [label for label, _ in view.predictions(keys)]
            return np.array(
                [bool(name) and wanted.accepts(sortable(name)) for name in labels], bool
            )
        return np.array([wanted.is_among(found) for found in row_terms], bool)

    return np.array(keys, np.int64)[flags_of(filter_)]
