"""The shifted-MNIST sets and the default models trained on them, made once and kept in a folder."""

import argparse
import json
import sys
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np

from benchmarks.million import TEN_ANGLES, Digits
from benchmarks.reporting import add_docs_option
from hashkin.arrays import Bytes, Floats
from hashkin.index import Index, IndexFolder, Stamp, Vectors
from hashkin.model import Model, dump_model, load_model
from hashkin.trainer.auto import Auto
from hashkin.trainer.data import TrainingSet
from hashkin.trainer.pipeline import train

_STAMP = Stamp("benchmark", 1, 0)


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("mnist", type=Path, help="an .npz with MNIST's `vectors` and `labels`")
    parser.add_argument("--cache", type=Path, required=True, help="a folder for prepared data")
    add_docs_option(parser)
    return parser


class Prepared:
    def __init__(self, mnist: Path, folder: Path) -> None:
        self.digits = Digits(mnist)
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    @cached_property
    def queries(self) -> Floats:
        return self.digits.queries()

    def file(self, name: str, write: Callable[[Path], object]) -> Path:
        """A file of the cache. If it is missing, `write` makes it."""
        path = self.folder / name
        if not path.exists():
            print(f"preparing {name}", file=sys.stderr)
            write(unfinished := path.with_stem("unfinished"))
            unfinished.replace(path)
        return path

    def array(self, name: str, make: Callable[[], np.ndarray]) -> np.ndarray:
        return np.load(self.file(f"{name}.npy", lambda path: np.save(path, make())))

    def model(self, count: int) -> Model:
        path = self.file(f"auto-{count}.model", lambda path: self._train(count, path))
        return load_model(path.read_bytes())

    def index(self, count: int) -> Index:
        """The first `count` items under their default model, mapped as a server maps them."""
        model = self.model(count)
        index, _ = self.index_folder(count).open(_STAMP.epoch, _STAMP.model, model)
        return index

    def index_folder(self, count: int) -> IndexFolder:
        return IndexFolder(self.folder / f"auto-{count}")

    def training_seconds(self, count: int) -> float:
        return json.loads((self.folder / f"auto-{count}.json").read_text())["seconds"]

    def rotated_codes(self, count: int) -> Bytes:
        """Ten million codes, by the model of `count` items."""
        model = self.model(count)
        rounds = (model.encode(vectors).codes for vectors in self.digits.rounds(TEN_ANGLES))
        return self.array(f"rotated-{count}", lambda: np.vstack(list(rounds)))

    def _train(self, count: int, path: Path) -> None:
        given = self.digits.given_labels(count)
        labelled = np.flatnonzero(given >= 0)
        vectors, names = Vectors(self.digits.items(count)), given[labelled].astype(str).tolist()
        started = time.perf_counter()
        trained = train(Auto(), TrainingSet.of("l2", vectors, np.arange(count), labelled, names))
        self.index_folder(count).write(_STAMP, trained.index)
        seconds = time.perf_counter() - started
        self.index_folder(count).prune([_STAMP.model])
        (self.folder / f"auto-{count}.json").write_text(json.dumps({"seconds": seconds}))
        path.write_bytes(dump_model(trained.model))
