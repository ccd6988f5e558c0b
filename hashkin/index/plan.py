"""A search's options as a few numbers: how many candidates it takes, and how far it looks."""

import math
from enum import IntEnum
from functools import lru_cache, partial
from typing import NamedTuple

from hashkin.arrays import Mode
from hashkin.errors import ConflictError
from hashkin.index.scope import FEW_MATCHES
from hashkin.index.terms import Search
from hashkin.model import Model

_UNCALIBRATED = {"semantic": 200, "similar": 1000, "hash": 100}
# Default candidates for each result. BDCHR keeps 80% of its candidates.
_PER_RESULT = {"semantic": 2, "similar": 4, "hash": 1.25}
_PLANS_KEPT = 64


class Aim(IntEnum):
    """What the first stage measures. In the order of csrc/search.h."""

    VECTORS = 0
    GIVEN_CODE = 1
    """As CODE, for queries that are codes already."""
    CODE = 2
    """Hamming distance accumulated over all tables."""
    LIKENESS = 3
    """The likeness bits, each counting for as much as the query lies away from its threshold."""
    RANKING = 4
    """Every bit, with the weights of the model's ranking."""


class Plan(NamedTuple):
    """The stages in order. Each keeps the best by score and then by key."""

    aim: Aim
    candidates: int
    probes: int = 0
    """Scan at least this many of the nearest partitions. Zero scans all."""
    matches: int = 0
    """Go on until the partitions scanned hold this many items of the scope."""
    radius: int = 0
    """Scan more for a query that is farther than this from every centre. Zero never does."""
    neighbours: int = 0
    """Score anew by the category weights of this many candidates: BDCHR's Eqs. 18 and 19."""
    rescored: int = 0
    """Score this many by true distance, blended with agreement under Aim.RANKING."""
    results: int = 0

    def probes_at(self, distance: int) -> int:
        """Items that are far from every centre scatter over many, however near to each other."""
        if not self.radius or distance <= self.radius:
            return self.probes
        ratio = distance / self.radius
        square = ratio * ratio
        return int(self.probes * (square * square))


class _Census(NamedTuple):
    """All that a plan knows of the items. As they are live ones, compaction changes no answer."""

    items: int
    matching: int
    available: int
    """How many of those that match each query can return."""


class Planner:
    """One model's plans. Recent ones are kept, as making one takes a tenth of a search's time."""

    def __init__(self, model: Model | None) -> None:
        self._model = model
        remembered = lru_cache(_PLANS_KEPT)
        self.whole_search = remembered(partial(_whole_search, model))
        self.first_stage = remembered(partial(_unfiltered_stage, model))
        self.given_codes = remembered(partial(_given_codes, model))

    def default_candidates(self, items: int) -> dict[str, int]:
        modes: tuple[Mode, ...] = "semantic", "hash", "similar"
        model = self._model
        return {m: _default_candidates(model, _serving(model, m), items) for m in modes if model}


def _serving(model: Model, mode: Mode) -> Mode:
    """A model that knows nothing but likeness answers `semantic` as it does `similar`."""
    only_likeness = all(table.role == "likeness" for table in model.tables)
    return "similar" if mode == "semantic" and only_likeness and not model.ranking else mode


def _default_candidates(model: Model, mode: Mode, items: int) -> int:
    """The model's figure. For `similar` it rises by half each time the collection doubles."""
    count = (model.candidates or {}).get(mode, _UNCALIBRATED[mode])
    if mode == "hash" and model.category_weights is not None:
        return max(count, model.rerank_neighbours)
    if mode == "similar" and 0 < model.calibrated_items < items:
        return math.ceil(count * 1.5 ** round(math.log2(items / model.calibrated_items)))
    return count


def _whole_search(
    model: Model | None, search: Search, items: int, matching: int, available: int
) -> Plan:
    census = _Census(items, matching, available)
    if search.mode == "hash":
        _required(model)
    wanted = search.offset + search.k
    results = min(wanted, census.available) if search.offset < census.available else 0
    if model is None or search.mode == "exact":
        return Plan(Aim.VECTORS, results, results=results)
    mode = _serving(model, search.mode)
    count = _candidates_for(model, mode, search, census.items)
    plan = _first_stage(model, mode, count, census, exhaustive=search.exhaustive)
    if mode == "hash":
        return plan._replace(neighbours=_neighbours(model), results=results)
    return plan._replace(rescored=plan.results, results=results)


def _unfiltered_stage(
    model: Model | None, mode: Mode, count: int, items: int, exhaustive: bool
) -> Plan:
    census = _Census(items, items, items)
    if mode == "exact" or (model is None and mode != "hash"):
        return _whole_search(model, Search(count, mode), *census)
    return _first_stage(_required(model), mode, count, census, exhaustive=exhaustive)


def _given_codes(model: Model | None, count: int, items: int, exhaustive: bool) -> Plan:
    return _unfiltered_stage(model, "hash", count, items, exhaustive)._replace(aim=Aim.GIVEN_CODE)


def _required(model: Model | None) -> Model:
    if model is None:
        raise ConflictError("mode 'hash' needs a model: train one first", code="no_model")
    return model


def _first_stage(
    model: Model, mode: Mode, count: int, census: _Census, *, exhaustive: bool
) -> Plan:
    """A mode's `count` candidates. Without a ranking, those of `semantic` are `hash`'s results."""
    mode, results, neighbours = _serving(model, mode), min(count, census.available), 0
    if mode == "semantic" and model.ranking is None:
        mode, neighbours = "hash", _neighbours(model)
        count = _candidates_for(model, mode, Search(count), census.items)
    aim = {"semantic": Aim.RANKING, "similar": Aim.LIKENESS, "hash": Aim.CODE}[mode]
    candidates = min(count, census.available)
    probes, matches = (0, 0) if exhaustive else _reach(model, mode, candidates, census)
    radius = model.partitions.radius if model.partitions else 0
    return Plan(aim, candidates, probes, matches, radius, neighbours, results=results)


def _neighbours(model: Model) -> int:
    return 0 if model.category_weights is None else model.rerank_neighbours


def _candidates_for(model: Model, mode: Mode, search: Search, items: int) -> int:
    wanted = search.offset + search.k
    if search.candidates is not None:
        return max(search.candidates, wanted)
    # The offset is left out where it can be, so that pages of one size share their candidates.
    by_results = math.ceil((wanted if mode == "hash" else search.k) * _PER_RESULT[mode])
    return max(_default_candidates(model, mode, items), by_results, wanted)


def _reach(model: Model, mode: Mode, count: int, census: _Census) -> tuple[int, int]:
    """A plan's probes and matches."""
    partitions, matching = model.partitions, census.matching
    if partitions is None or mode not in partitions.probes or not count:
        return 0, 0
    if matching <= FEW_MATCHES and 2 * matching < census.items:
        return 0, 0
    # More candidates, or sparser ones, lie in more partitions, though not in proportion.
    usual = max(1, _default_candidates(model, mode, model.calibrated_items))
    spread = max(1, count / usual) * census.items / matching
    probes = max(1, round(partitions.probes[mode] * math.sqrt(spread)))
    share = probes / len(partitions.centres)
    if share >= 1:
        return 0, 0
    # A filter may match nothing near the query: go on to half of what is expected.
    return probes, max(2 * count, int(share * matching / 2))
