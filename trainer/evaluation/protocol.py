"""A whole evaluation: every entrant on the splits of several seeds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from hashkin.errors import TrainingError
from hashkin.progress import Progress, silent

from ..data import TrainingSet
from .entrants import Entrant
from .split import make_split
from .trials import Scores, Trial, summary


@dataclass(frozen=True, eq=False)
class Protocol:
    """The options of `make_split` and of `Trial`, for each of the seeds."""

    seeds: Sequence[int] = (0,)
    queries: int | None = None
    labelled: int | None = None
    unseen: bool = False
    query_set: TrainingSet | None = None
    map_at: int | None = None
    rerank: bool = True

    def trial(self, dataset: TrainingSet, seed: int) -> Trial:
        split = make_split(
            dataset,
            seed,
            queries=self.queries,
            labelled=self.labelled,
            unseen=self.unseen,
            query_set=self.query_set,
        )
        return Trial(split, seed, self.map_at, self.rerank)

    def evaluate(
        self,
        dataset: TrainingSet,
        entrants: Sequence[Entrant],
        progress: Progress = silent,
        skip: Callable[[TrainingError], None] | None = None,
    ) -> list[dict[str, Any]]:
        """A JSON row an entrant. One that cannot be trained is passed to `skip`, if given."""
        trials = [self.trial(dataset, seed) for seed in self.seeds]
        rows = []
        for place, entrant in enumerate(entrants):
            try:
                runs = _runs(entrant, trials, progress, place, len(entrants))
            except TrainingError as error:
                if skip is None:
                    raise
                skip(error)
            else:
                rows.append(summary(entrant, runs) | self._conditions(trials[0]))
        return rows

    def _conditions(self, trial: Trial) -> dict[str, Any]:
        data = trial.split.data
        return {
            "metric": data.metric,
            "items": len(data.keys),
            "labelled": len(data.labelled),
            "queries": len(trial.split.queries),
            "seeds": list(self.seeds),
            "unseen": self.unseen,
            "rerank": self.rerank,
            "map_at": self.map_at,
        }


def _runs(
    entrant: Entrant, trials: list[Trial], progress: Progress, place: int, entrants: int
) -> list[Scores]:
    runs: list[Scores] = []

    def report(stage: str, done: float) -> None:
        share = (len(runs) + done) / len(trials)
        progress(f"{entrant.method}: {stage}", (place + share) / entrants)

    for trial in trials:
        runs.append(trial.run(entrant, report))
    return runs
