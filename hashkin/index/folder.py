"""One collection's folder: an index file for each model, and the vectors that they share."""

import os
from collections.abc import Collection, Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import astuple, dataclass
from pathlib import Path

from hashkin.errors import DamagedFileError, NewerFormatError
from hashkin.index import index_file, vector_file
from hashkin.index.coder import Coder
from hashkin.index.compaction import NO_VECTORS, compact
from hashkin.index.contents import Base
from hashkin.index.fit import Fit, fit_from_arrays, fit_to_arrays
from hashkin.index.index import Index
from hashkin.index.segment import Segment
from hashkin.index.types import Changes
from hashkin.index.vector_file import Extent, VectorFile
from hashkin.index.vectors import Vectors
from hashkin.model import Model

_VERIFIED_AT_OPEN_BYTES = 64 << 20
# The format's own names, which never change.
_FIT = "fit."
_STAMP_FIELDS = "epoch", "model", "counter", "fit"
_STORED_NAMES = {"sorted_ordinals": "sorted_slots"}


@dataclass(frozen=True)
class Stamp:
    """Which collection, model and fit an index file is for, and the last change that it covers."""

    epoch: str
    model: int | None
    sequence: int
    fit: int | None = None


class IndexFolder:
    """Any process may read at any time. The caller holds a lock around `write` and `prune`."""

    def __init__(self, path: Path) -> None:
        self.path = Path(path)

    def stamp(self, model_version: int | None) -> Stamp | None:
        """The stamp of a model's file, from its header alone. None if there is no file."""
        try:
            return _stamp_in(index_file.read_header(self._file_of(model_version)))
        except FileNotFoundError:
            return None

    def open(
        self, epoch: str, model_version: int | None, model: Model | None
    ) -> tuple[Index, Stamp] | None:
        """Map and check a model's file. A large vector file is left for `verify`."""
        path = self._file_of(model_version)
        try:
            header, sections = index_file.map_sections(path)
        except FileNotFoundError:
            return None
        stamp = _stamp_in(header)
        if (stamp.epoch, stamp.model, header["model"]) != (epoch, model_version, _outline(model)):
            raise DamagedFileError(f"{path.name} is the index of another collection or model")
        try:
            vectors = [self._vectors_of(described) for described in header["vectors"]]
        except FileNotFoundError as error:
            if self._replaced(path, header):
                return self.open(epoch, model_version, model)
            raise DamagedFileError(
                f"the vector file {Path(error.filename).name} is missing"
            ) from None
        return _index_of(header, sections, model, vectors), stamp

    def verify(self, index: Index) -> None:
        """Read the index's vectors, and raise DamagedFileError if they are not as written."""
        for vectors in index.contents.base.vectors, index.contents.base.byte_vectors:
            if vectors.file:
                vectors.file.verify()

    def write(self, stamp: Stamp, start: Index, changes: Iterable[Changes] = ()) -> Index:
        """Replace the model's file with `start` plus the changes, and return it mapped."""
        self.path.mkdir(parents=True, exist_ok=True)
        path = self._file_of(stamp.model)
        temporary = path.with_suffix(".tmp")
        try:
            # An error in here takes the new rows back, so the rename must come after it.
            with ExitStack() as files:
                segment, vectors = compact(self.path, start, changes, files)
                header = _header(stamp, start.coder, vectors)
                index_file.write_sections(temporary, header, _sections(segment, start.fit))
                del segment
                _, sections = index_file.map_sections(temporary, verify=False)
                self._sync()
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
        self._sync()
        return _index_of(header, sections, start.model, vectors)

    def prune(self, keep: Collection[int | None]) -> None:
        """Remove other models' files, temporaries, and vector files that nothing refers to."""
        kept, used = {self._file_of(version) for version in keep}, set[str]()
        unwanted = list(self.path.glob("*.tmp"))
        for path in self.path.glob("*.index"):
            try:
                vectors = index_file.read_header(path)["vectors"]
            except NewerFormatError:
                return
            except DamagedFileError:
                vectors = []
            if path in kept:
                used.update(described["name"] for described in vectors if described)
            else:
                unwanted.append(path)
        unwanted += [p for p in self.path.glob(f"*{vector_file.SUFFIX}") if p.name not in used]
        for path in unwanted:
            path.unlink(missing_ok=True)

    def _vectors_of(self, described: index_file.Header | None) -> Vectors:
        if described is None:
            return NO_VECTORS
        extents = [Extent(*extent) for extent in described["extents"]]
        file = VectorFile(self.path / described["name"], described["words"], extents)
        if file.matrix.nbytes <= _VERIFIED_AT_OPEN_BYTES:
            file.verify()
        return Vectors(file.matrix, file=file)

    def _replaced(self, path: Path, header: index_file.Header) -> bool:
        """Whether a writer has come between the reading of an index file and of its vectors."""
        with suppress(FileNotFoundError):
            return index_file.read_header(path) != header
        return True

    def _file_of(self, model_version: int | None) -> Path:
        name = "plain" if model_version is None else f"model-{model_version}"
        return self.path / f"{name}.index"

    def _sync(self) -> None:
        descriptor = os.open(self.path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _stamp_in(header: index_file.Header) -> Stamp:
    return Stamp(*(header["stamp"][name] for name in _STAMP_FIELDS))


def _outline(model: Model | None) -> list[int]:
    return [model.code_bytes, model.predictions_kept, len(model.categories)] if model else []


def _header(stamp: Stamp, coder: Coder, vectors: Sequence[Vectors]) -> index_file.Header:
    described = [
        own.file
        and {"name": own.file.path.name, "words": own.dimensions, "extents": own.file.extents}
        for own in vectors
    ]
    return {
        "stamp": dict(zip(_STAMP_FIELDS, astuple(stamp), strict=True)),
        "metric": coder.metric,
        "model": _outline(coder.model),
        "vectors": described,
    }


def _sections(segment: Segment, fit: Fit | None) -> index_file.Sections:
    arrays = fit_to_arrays(fit) if fit else {}
    columns = {_STORED_NAMES.get(name, name): own for name, own in segment.columns().items()}
    return columns | {_FIT + name: array for name, array in arrays.items()}


def _index_of(
    header: index_file.Header,
    sections: index_file.Sections,
    model: Model | None,
    vectors: Sequence[Vectors],
) -> Index:
    of_fit = [name for name in sections if name.startswith(_FIT)]
    arrays = {name.removeprefix(_FIT): sections.pop(name) for name in of_fit}
    coder = Coder(header["metric"], model, fit_from_arrays(arrays) if arrays else None)
    floats, rounded = vectors
    for name, stored in _STORED_NAMES.items():
        sections[name] = sections.pop(stored)
    return Index.over(
        coder, Base(Segment(**sections), floats, rounded, coder.quantiser.partition_count)
    )
