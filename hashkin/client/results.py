"""One search's results."""

from collections.abc import Callable, Iterable

from hashkin.api.replies import Result
from hashkin.client import notebook


class Results(list[Result]):
    """One search's results, nearest first, and the versions of the `model` and of the index's
    `fit` that answered it. Each is None until there is one."""

    _thumbnail: Callable[[str], bytes | None] | None = None

    def __init__(
        self, results: Iterable[Result], model: int | None, fit: int | None = None
    ) -> None:
        super().__init__(results)
        self.model = model
        self.fit = fit

    @property
    def ids(self) -> list[str]:
        return [result.id for result in self]

    @property
    def distances(self) -> list[float]:
        return [result.distance for result in self]

    def __getstate__(self) -> dict[str, int | None]:
        """A copy has no tie to the client."""
        return {"model": self.model, "fit": self.fit}

    def _repr_html_(self) -> str:
        return notebook.table(self, self._thumbnail)
