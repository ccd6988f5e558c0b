"""One collection's folder: an index file for each model, and the vectors that they share."""

import os
import zlib
from collections.abc import Collection, Iterable
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from hashkin.arrays import Integers
from hashkin.errors import DamagedFileError, NewerFormatError
from hashkin.index import index_file, vector_file
from hashkin.index.coder import Coder
from hashkin.index.contents import Base
from hashkin.index.entries import Entries
from hashkin.index.index import Index
from hashkin.index.segment import Segment
from hashkin.index.terms import Changes
from hashkin.index.vector_file import Extent, VectorFile, VectorWriter, appending
from hashkin.index.vectors import Vectors
from hashkin.model import Model

_VERIFIED_AT_OPEN_BYTES = 64 << 20


@dataclass(frozen=True)
class Stamp:
    """Which collection and model an index file is for, and the last change that it covers."""

    epoch: str
    model: int | None
    counter: int


class IndexFolder:
    """Any process may read at any time. The caller holds a lock around `write` and `prune`."""

    def __init__(self, path: Path) -> None:
        self.path = Path(path)

    def stamp(self, model_version: int | None) -> Stamp | None:
        """The stamp of a model's file, from its header alone. None if there is no file."""
        try:
            return Stamp(**index_file.read_header(self._file_of(model_version))["stamp"])
        except FileNotFoundError:
            return None

    def open(
        self, epoch: str, model_version: int | None, model: Model | None
    ) -> tuple[Index, Stamp] | None:
        """Map and check a model's file. A large vector file is left for `verify`."""
        path, coder = self._file_of(model_version), Coder(model)
        try:
            header, segment = index_file.map_segment(path)
        except FileNotFoundError:
            return None
        stamp = Stamp(**header["stamp"])
        if (stamp.epoch, stamp.model, header["coder"]) != (epoch, model_version, _outline(coder)):
            raise DamagedFileError(f"{path.name} is the index of another collection or model")
        try:
            vectors = self._vectors_of(header)
        except FileNotFoundError:
            if self._replaced(path, header):
                return self.open(epoch, model_version, model)
            raise DamagedFileError(f"the vector file {header['vectors']} is missing") from None
        if vectors.matrix.nbytes <= _VERIFIED_AT_OPEN_BYTES:
            vectors.verify()
        base = Base(segment, vectors.matrix, len(coder.centres), vectors)
        return Index.over(header["metric"], coder, base), stamp

    def verify(self, index: Index) -> None:
        """Read the index's vectors, and raise DamagedFileError if they are not as written."""
        if index.contents.base.file:
            index.contents.base.file.verify()

    def write(self, stamp: Stamp, start: Index, changes: Iterable[Changes] = ()) -> Index:
        """Replace the model's file with `start` plus the changes, and return it mapped."""
        self.path.mkdir(parents=True, exist_ok=True)
        path = self._file_of(stamp.model)
        temporary = path.with_suffix(".tmp")
        try:
            # An error in here takes the new rows back, so the rename must come after it.
            with ExitStack() as files:
                entries, vectors = self._write_vectors(start, changes, files)
                header = _header(stamp, start, vectors)
                index_file.write_segment(temporary, header, Segment.arrange(entries))
                _, segment = index_file.map_segment(temporary, verify=False)
                self._sync()
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
        self._sync()
        base = Base(segment, vectors.matrix, len(start.coder.centres), vectors)
        return Index.over(start.metric, start.coder, base)

    def prune(self, keep: Collection[int | None]) -> None:
        """Remove other models' files, temporaries, and vector files that nothing refers to."""
        kept, used = {self._file_of(version) for version in keep}, set()
        unwanted = list(self.path.glob("*.tmp"))
        for path in self.path.glob("*.index"):
            try:
                vectors = index_file.read_header(path)["vectors"]
            except NewerFormatError:
                return
            except DamagedFileError:
                vectors = None
            if path in kept:
                used.add(vectors)
            else:
                unwanted.append(path)
        unwanted += [p for p in self.path.glob(f"*{vector_file.SUFFIX}") if p.name not in used]
        for path in unwanted:
            path.unlink(missing_ok=True)

    def _write_vectors(
        self, start: Index, changes: Iterable[Changes], files: ExitStack
    ) -> tuple[Entries, VectorFile]:
        present = start.contents.base.file
        if present and not present.is_in(self.path):
            present.verify()  # or the copy would give damaged rows a good checksum
            present = None
        writer = files.enter_context(appending(self.path, start.dimensions, present))
        entries = _fold(_carry_over(start, writer, shared=bool(present)), changes, start, writer)
        vectors = writer.finish()
        if writer.rows <= 2 * len(entries):
            return entries, vectors
        vectors.verify()
        writer = files.enter_context(appending(self.path, start.dimensions, None))
        rows = _copy(Vectors(vectors.matrix, entries.rows.astype(np.int64), file=vectors), writer)
        return replace(entries, rows=rows.astype(np.uint32)), writer.finish()

    def _vectors_of(self, header: index_file.Header) -> VectorFile:
        extents = [Extent(*extent) for extent in header["extents"]]
        return VectorFile(self.path / header["vectors"], header["dimensions"], extents)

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


def _outline(coder: Coder) -> list[int]:
    return [coder.code_bytes, coder.kept, zlib.crc32(coder.centres.tobytes())]


def _header(stamp: Stamp, start: Index, vectors: VectorFile) -> index_file.Header:
    return {
        "stamp": asdict(stamp),
        "metric": start.metric,
        "dimensions": start.dimensions,
        "coder": _outline(start.coder),
        "vectors": vectors.path.name,
        "extents": vectors.extents,
    }


def _copy(vectors: Vectors, writer: VectorWriter) -> Integers:
    first = writer.rows
    for batch in vectors.batches():
        writer.append(batch)
    return np.arange(first, writer.rows)


def _carry_over(start: Index, writer: VectorWriter, *, shared: bool) -> Entries:
    """The live items of `start`, with each vector that the file lacks appended to it."""
    slots = start.slots_by_key()
    entries = start.contents.entries(slots)
    lacking = slots >= (start.contents.tail_start if shared else 0)
    entries.rows[lacking] = _copy(start.contents.vectors_at(slots[lacking]), writer)
    return entries


def _fold(
    entries: Entries, changes: Iterable[Changes], start: Index, writer: VectorWriter
) -> Entries:
    """The entries, by key, that are left after all the changes."""
    parts, keys, written = [entries], [entries.keys], [np.ones(len(entries), bool)]
    for change in changes:
        rows = writer.append(change.vectors)
        parts.append(start.coder.entries(change.keys, rows, change.encoding, change.labels))
        keys += [np.array(change.removed, np.int64), parts[-1].keys]
        written += [np.zeros(len(change.removed), bool), np.ones(len(rows), bool)]
    if len(parts) == 1:
        return entries
    events, is_write = np.concatenate(keys), np.concatenate(written)
    order = events.argsort(kind="stable")
    last = order[np.diff(events[order], append=events.max(initial=0) + 1) != 0]
    entries = Entries.concatenate(parts)
    del parts, keys
    return entries[(is_write.cumsum() - 1)[last[is_write[last]]]]
