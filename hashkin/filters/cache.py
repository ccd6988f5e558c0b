"""What a process keeps in memory for one collection's filters, and when it lets go."""

import threading
import time
from collections.abc import Hashable
from dataclasses import dataclass, field

from hashkin.filters.clauses import Clause
from hashkin.filters.inverted_index import InvertedIndex
from hashkin.index import Selection

_COSTLY_RESULTS_KEPT = 32
_CHEAP_RESULTS_KEPT = 64
_FIELDS_KEPT = 1_024
_VERSIONS_KEPT = 4


@dataclass(eq=False)
class Field:
    """A field that filters have named, and its inverted index if that is in memory."""

    versions: tuple[InvertedIndex, ...] = ()
    """The base, then the latest few that lead on from it, for transactions that began earlier."""
    credit: int = 0
    """What reading its conditions from the database has cost, in rows. Negative defers loading."""
    used_at: float = 0.0
    loading: threading.Lock = field(default_factory=threading.Lock)

    def as_of(self, sequence: int) -> InvertedIndex | None:
        """The latest version that is not ahead of this sequence number."""
        self.used_at = time.monotonic()
        for version in reversed(self.versions):
            if version.sequence <= sequence:
                return version
        return None


class Fields:
    def __init__(self) -> None:
        self._fields: dict[Hashable, Field] = {}
        self._lock = threading.Lock()

    def get(self, name: Hashable) -> Field | None:
        return self._fields.get(name)

    def require(self, name: Hashable) -> Field:
        with self._lock:
            if name not in self._fields and len(self._fields) >= _FIELDS_KEPT:
                del self._fields[min(self._fields, key=lambda own: self._fields[own].used_at)]
            return self._fields.setdefault(name, Field())

    def extend(self, held: Field, later: InvertedIndex) -> None:
        """Add a version, unless another thread has got further or has read a new base."""
        with self._lock:
            known = held.versions
            if known and known[0].base is later.base and known[-1].sequence < later.sequence:
                held.versions = (known[0], *(*known[1:], later)[-_VERSIONS_KEPT:])

    def replace(self, held: Field, loaded: InvertedIndex | None, credit: int = 0) -> None:
        with self._lock:
            held.versions, held.credit = (loaded,) if loaded else (), credit

    def shrink(self, most_bytes: int, credit: int) -> None:
        """Unload the least recently used until the rest fit, and leave them with this credit."""
        with self._lock:
            for held in sorted(self._fields.values(), key=lambda own: -own.used_at):
                if held.versions and (most_bytes := most_bytes - held.versions[0].nbytes) < 0:
                    held.versions, held.credit = (), credit


class FilterCache:
    """Recent filters' results, each with its sequence number, and their fields."""

    def __init__(self, fields: Fields | None = None) -> None:
        self.fields = fields or Fields()
        # Kept apart, so that a stream of new selective filters pushes out no costly result.
        self._costly: dict[Clause, tuple[int, Selection]] = {}
        self._cheap: dict[Clause, tuple[int, Selection]] = {}
        self._lock = threading.Lock()

    def for_another_file(self) -> "FilterCache":
        """For a later view of the same history. Results go by ordinal, but fields by key."""
        return FilterCache(self.fields)

    def get(self, clause: Clause) -> tuple[int, Selection | None]:
        return self._cheap.get(clause) or self._costly.get(clause, (-1, None))

    def put(self, clause: Clause, sequence: int, result: Selection, is_costly: bool) -> None:
        with self._lock:
            was_costly = self._costly.pop(clause, None) is not None
            self._cheap.pop(clause, None)
            kept, most = self._cheap, _CHEAP_RESULTS_KEPT
            if is_costly or was_costly:
                kept, most = self._costly, _COSTLY_RESULTS_KEPT
            kept[clause] = sequence, result
            if len(kept) > most:
                del kept[next(iter(kept))]
