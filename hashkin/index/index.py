"""The index: one immutable snapshot of a collection under one model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from hashkin.arrays import Bytes, Floats, Integers, Metric, Mode
from hashkin.errors import InvalidInputError, NotFoundError
from hashkin.index import bits
from hashkin.index.coder import Coder
from hashkin.index.contents import Base, Contents
from hashkin.index.entries import Entries, Labels
from hashkin.index.scope import Scope, Selection
from hashkin.index.searcher import Searcher, page_of
from hashkin.index.segment import Segment
from hashkin.index.terms import Changes, Hits, Search
from hashkin.index.vectors import Vectors
from hashkin.model import Encoding, Model

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False, repr=False)
class Index:
    """Items are known by int64 keys. Any number of threads may use an index at once."""

    metric: Metric
    coder: Coder
    contents: Contents
    live: Scope

    @staticmethod
    def build(
        metric: Metric,
        keys: Integers,
        vectors: Vectors,
        model: Model | None = None,
        encoding: Encoding | None = None,
        labels: "csr_array | None" = None,
    ) -> "Index":
        """An index in memory that shares these vectors. `keys` must ascend."""
        if len(keys) != len(vectors) or (np.diff(keys) <= 0).any():
            raise InvalidInputError("an index needs one key a vector, in ascending order")
        coder = Coder(model)
        rows = np.arange(len(keys)) if vectors.rows is None else vectors.rows
        entries = coder.entries(keys, rows, encoding, Labels.of(labels, len(keys)))
        matrix = np.ascontiguousarray(vectors.matrix, np.float32)
        recent = rows >= len(matrix)
        stored = entries[np.flatnonzero(~recent)] if recent.any() else entries
        base = Base(Segment.arrange(stored), matrix, len(coder.centres), vectors.file)
        index = Index.over(metric, coder, base)
        if not recent.any():
            return index
        positions = np.flatnonzero(recent)
        return index._updated(entries[positions], vectors.take(positions), keys[:0])

    @staticmethod
    def over(metric: Metric, coder: Coder, base: Base) -> "Index":
        """An index of every item of this base."""
        count = len(base.segment)
        live = Scope(bits.first_slots(count), np.diff(base.starts), count)
        return Index(metric, coder, Contents.of(base, coder.code_bytes), live)

    def __len__(self) -> int:
        return self.live.total

    @property
    def model(self) -> Model | None:
        return self.coder.model

    @cached_property
    def dimensions(self) -> int:
        return int(self.contents.base.matrix.shape[1])

    @property
    def tail_size(self) -> int:
        """Rows written, plus rows that died, since the base was laid out."""
        written = len(self.contents.tail.segment)
        return written + (len(self.contents.base.segment) + written - len(self))

    def changed(self, changes: Changes) -> "Index":
        """The index after these changes. This one stays as it is."""
        rows = np.arange(len(changes.keys))
        entries = self.coder.entries(changes.keys, rows, changes.encoding, changes.labels)
        return self._updated(entries, changes.vectors, changes.removed)

    def with_model(
        self, model: Model | None, encoding: Encoding | None, labels: "csr_array | None"
    ) -> "Index":
        """The same items and vectors under another model. Arrays are in `keys()` order."""
        return Index.build(self.metric, self.keys(), self.vectors(), model, encoding, labels)

    def tuned(self, model: Model) -> "Index":
        """The same codes and centres, under a model with another ranking, candidates or probes."""
        coder = Coder(model)
        if not np.array_equal(coder.centres, self.coder.centres):
            raise InvalidInputError("a model with other partitions needs `with_model`")
        return replace(self, coder=coder)

    def search(
        self,
        queries: Floats,
        search: Search,
        allowed: Selection | None = None,
        excluded: Integers | None = None,
    ) -> list[Hits]:
        """min(k, matching) hits for each of (n, d) queries. `excluded` is one key a query."""
        queries = self._checked(queries)
        scope = self.live if allowed is None else allowed.within(self.live, self.contents)
        if excluded is None:
            hits = self._answer(search, scope, queries, None)
        else:
            slots = self._slots(excluded, scope)
            inside, outside = np.flatnonzero(slots >= 0), np.flatnonzero(slots < 0)
            hits = self._answer(search, scope, queries[inside], slots[inside])
            hits += self._answer(search, scope, queries[outside], None)
            hits = [hits[place] for place in np.concatenate([inside, outside]).argsort()]
        if search.offset or search.max_distance is not None:
            return [page_of(own, search) for own in hits]
        return hits

    def first_stage(
        self, queries: Floats, mode: Mode, count: int, *, exhaustive: bool = False
    ) -> list[Hits]:
        """The `count` candidates that a mode takes from the codes alone, in order."""
        stage = self.coder.planner.first_stage(mode, count, len(self), exhaustive)
        return self._searcher.answer(stage, self.live, self._checked(queries))

    def nearest_codes(self, codes: Bytes, count: int, *, exhaustive: bool = False) -> list[Hits]:
        """The first stage of mode `hash`, for queries that are (n, bytes) codes already."""
        if codes.dtype != np.uint8 or codes.shape[1:] != (self.coder.code_bytes,):
            raise InvalidInputError(f"each query needs a code of {self.coder.code_bytes} bytes")
        stage = self.coder.planner.given_codes(count, len(self), exhaustive)
        return self._searcher.answer(stage, self.live, np.ascontiguousarray(codes))

    def default_candidates(self) -> dict[str, int]:
        """By mode, how many candidates a query for a few results takes."""
        return self.coder.planner.default_candidates(len(self))

    def keys(self) -> Integers:
        """Every live key, ascending."""
        return self.contents.column("keys", self.slots_by_key())

    def vectors(self) -> Vectors:
        """The vectors in `keys()` order, without a copy."""
        return self.contents.vectors_at(self.slots_by_key())

    def vectors_of(self, keys: Integers) -> Floats:
        return self.contents.read_vectors(self._known_slots(keys))

    def encoding_of(self, keys: Integers) -> Encoding:
        """Codes and predictions. Given labels play no part."""
        return self.contents.entries(self._known_slots(keys)).encoding

    def keys_predicted(self, categories: Integers) -> Integers:
        """The live keys, ascending, whose top prediction is one of these."""
        found = [np.zeros(0, np.int64)]
        for segment, first in self.contents.segments() if self.coder.kept else ():
            slots = np.flatnonzero(np.isin(segment.categories[:, 0], categories))
            found.append(segment.keys[slots[bits.has_slots(self.live.bitmap, slots + first)]])
        return np.sort(np.concatenate(found))

    def select(self, keys: Integers, earlier: Selection | None = None) -> Selection:
        """These keys' present slots, plus those of a selection made on an ancestor.

        Unknown keys are ignored. A rewritten item takes a new slot, which `earlier` lacks.
        """
        slots = self._slots(np.sort(keys), self.live)
        earlier = earlier or Selection(np.zeros(0, np.uint64))
        return earlier.including(slots[slots >= 0], self.contents, len(self.live.bitmap))

    def shares_base(self, other: "Index") -> bool:
        """Whether slots mean the same in both, so that selections carry over."""
        return self.contents.base is other.contents.base

    def slots_by_key(self) -> Integers:
        """The live slots, in `keys()` order."""
        parts = [part.sorted_slots + np.int64(first) for part, first in self.contents.segments()]
        if not self.tail_size:
            return parts[0]
        stored, recent = (slots[bits.has_slots(self.live.bitmap, slots)] for slots in parts)
        stored_keys = self.contents.base.segment.keys[stored]
        places = stored_keys.searchsorted(self.contents.column("keys", recent))
        return np.insert(stored, places, recent)

    @cached_property
    def _searcher(self) -> Searcher:
        return Searcher(self.contents, self.metric, self.coder)

    def _answer(
        self, search: Search, scope: Scope, queries: Floats, excluded: Integers | None
    ) -> list[Hits]:
        available = scope.total if excluded is None else max(0, scope.total - 1)
        plan = self.coder.planner.whole_search(search, self.live.total, scope.total, available)
        return self._searcher.answer(plan, scope, queries, excluded)

    def _updated(self, entries: Entries, vectors: Floats, removed: Integers) -> "Index":
        contents = self.contents
        slots = self._slots(np.concatenate([entries.keys, removed]).astype(np.int64), self.live)
        dead = np.unique(slots[slots >= 0])
        first = contents.tail_start + len(contents.tail.segment)
        bitmap = bits.resized(self.live.bitmap, bits.blocks_for(first + len(entries)))
        bits.drop_slots(bitmap, dead)
        bits.add_slots(bitmap, np.arange(first, first + len(entries)))
        sizes = self.live.sizes.copy()
        np.subtract.at(sizes, contents.column("partitions", dead), 1)
        np.add.at(sizes, entries.partitions, 1)
        if len(entries):
            contents = replace(contents, tail=contents.tail.extended(entries, vectors))
        live = Scope(bitmap, sizes, len(self) - len(dead) + len(entries))
        return Index(self.metric, self.coder, contents, live)

    def _slots(self, keys: Integers, scope: Scope) -> Integers:
        """Each key's slot if it is in scope, else -1."""
        slots = self.contents.find(np.asarray(keys, np.int64))
        found = np.flatnonzero(slots >= 0)
        slots[found[~bits.has_slots(scope.bitmap, slots[found])]] = -1
        return slots

    def _known_slots(self, keys: Integers) -> Integers:
        slots = self._slots(keys, self.live)
        if (slots < 0).any():
            raise NotFoundError(f"the index has no item with the key {keys[slots.argmin()]}")
        return slots

    def _checked(self, queries: Floats) -> Floats:
        queries = np.ascontiguousarray(queries, np.float32)
        if queries.ndim != 2 or queries.shape[1] != self.dimensions:
            raise InvalidInputError(
                f"the queries have shape {queries.shape}; this index needs (n, {self.dimensions})",
                code="wrong_dimensions",
            )
        return queries
