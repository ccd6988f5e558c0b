"""The peers, each through its own Python interface, on one thread."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import faiss
import numpy as np
import rabitqlib

from benchmarks.neighbours.centroids import centroids
from benchmarks.neighbours.entrant import Find, Peer, steps
from benchmarks.neighbours.sets import K

# Enough to train rotations and 4-bit codebooks.
TRAINING_ROWS = 32_768
DEEPEST_REFINEMENT = 5120


class RabitqlibPeer(Peer):
    """Always by l2, which ranks rows of unit length as the cosine does.

    By inner product, SymphonyQG needs twice the breadth for the same recall on patch tokens.
    """

    package = "rabitqlib"
    nbits: int

    def save(self, folder: Path) -> None:
        self.index.save(folder / "index")

    def index_bytes(self, folder: Path) -> int:
        return super().index_bytes(folder) - self.data.vectors.nbytes * (self.nbits == 32)


@dataclass(eq=False)
class SymphonyQG(RabitqlibPeer):
    name, kind = "SymphonyQG", "graph"

    degree: int
    nbits: int
    """Of the stored vectors. With 8 it keeps no floats, and recall stops near 0.994."""
    init: str = "pipnn"
    """`random` takes twice as long, and can give a better graph."""

    def build(self, folder: Path) -> None:
        self.index = rabitqlib.SymqgIndex(
            self.data.vectors.shape[1],
            nbits=self.nbits,
            max_degree=self.degree,
            init=self.init,
            seed=0,
        )
        self.index.add(self.data.vectors, num_threads=1)

    def load(self, folder: Path) -> None:
        self.index = rabitqlib.SymqgIndex.load(folder / "index")

    def knobs(self) -> Mapping[str, Sequence[float]]:
        return {"ef": steps(K, 10_000, 1.2)}

    def finders(self, ef: int) -> tuple[Find, Find]:
        search = self.index.search

        def find(queries: np.ndarray) -> np.ndarray:
            return search(queries, K, ef)[0]

        return find, find


@dataclass(eq=False)
class IvfRabitq(RabitqlibPeer):
    name, kind = "IVF-RaBitQ", "partitioned"

    lists: int
    nbits: int

    def build(self, folder: Path) -> float:
        fitted = centroids(self.data, self.lists, folder.parent)
        self.index = rabitqlib.IvfIndex(
            self.data.vectors.shape[1], self.lists, nbits=self.nbits, seed=0
        )
        self.index.set_centroids(fitted.vectors)
        self.index.add(self.data.vectors, num_threads=1, fast_quantization=True)
        return fitted.seconds_saved

    def load(self, folder: Path) -> None:
        self.index = rabitqlib.IvfIndex.load(folder / "index")

    def knobs(self) -> Mapping[str, Sequence[float]]:
        return {"nprobe": steps(1, self.lists, 1.3)}

    def finders(self, nprobe: int) -> tuple[Find, Find]:
        search = self.index.search

        def find(queries: np.ndarray) -> np.ndarray:
            return search(queries, K, nprobe)[0]

        return find, find


class FaissPeer(Peer):
    package = "faiss-cpu"

    @property
    def metric(self) -> int:
        return faiss.METRIC_INNER_PRODUCT if self.data.metric == "cosine" else faiss.METRIC_L2

    def save(self, folder: Path) -> None:
        faiss.write_index(self.index, str(folder / "index"))

    def load(self, folder: Path) -> None:
        self.index = faiss.read_index(str(folder / "index"))

    def finders_of(self, index: faiss.Index) -> tuple[Find, Find]:
        search = index.search

        def find(queries: np.ndarray) -> np.ndarray:
            return search(queries, K)[1]

        return find, find


@dataclass(eq=False)
class FaissIvf(FaissPeer):
    """An inverted file of short codes, whose best candidates are refined by their floats."""

    kind = "partitioned"

    factory: str
    inner_product: bool = False
    """With spherical centroids, in place of l2. For cosine sets only."""

    @property
    def metric(self) -> int:
        return faiss.METRIC_INNER_PRODUCT if self.inner_product else faiss.METRIC_L2

    def build(self, folder: Path) -> float:
        vectors = self.data.vectors
        self.index = faiss.index_factory(vectors.shape[1], self.factory, self.metric)
        inverted = faiss.extract_index_ivf(self.index)
        fitted = centroids(self.data, inverted.nlist, folder.parent, self.inner_product)
        sample = vectors[np.random.default_rng(0).permutation(len(vectors))[:TRAINING_ROWS]]
        centres, transformed = fitted.vectors, sample
        if isinstance(self.index, faiss.IndexPreTransform):
            for place in range(self.index.chain.size()):
                transform = self.index.chain.at(place)
                transform.train(transformed)
                centres, transformed = transform.apply(centres), transform.apply(transformed)
        inverted.quantizer.train(centres)
        inverted.quantizer.add(centres)
        self.index.train(sample)
        self.index.add(vectors)
        return fitted.seconds_saved

    def load(self, folder: Path) -> None:
        super().load(folder)
        self.refined = faiss.IndexRefineFlat(self.index, faiss.swig_ptr(self.data.vectors))

    def knobs(self) -> Mapping[str, Sequence[float]]:
        lists = faiss.extract_index_ivf(self.index).nlist
        return {"nprobe": steps(1, lists), "refine": steps(2 * K, DEEPEST_REFINEMENT)}

    def finders(self, nprobe: int, refine: int) -> tuple[Find, Find]:
        faiss.extract_index_ivf(self.index).nprobe = nprobe
        self.refined.k_factor = refine / K
        return self.finders_of(self.refined)


class FaissIvfPq(FaissIvf):
    name = "FAISS IVF-PQ"


class FaissIvfRabitq(FaissIvf):
    name = "FAISS IVF-RaBitQ"


@dataclass(eq=False)
class FaissHnsw(FaissPeer):
    name, kind = "FAISS HNSW", "graph"

    links: int
    ef_construction: int

    def build(self, folder: Path) -> None:
        self.index = faiss.IndexHNSWFlat(self.data.vectors.shape[1], self.links, self.metric)
        self.index.hnsw.efConstruction = self.ef_construction
        self.index.add(self.data.vectors)

    def index_bytes(self, folder: Path) -> int:
        return super().index_bytes(folder) - self.data.vectors.nbytes

    def knobs(self) -> Mapping[str, Sequence[float]]:
        return {"ef": steps(K, 10_000, 1.3)}

    def finders(self, ef: int) -> tuple[Find, Find]:
        self.index.hnsw.efSearch = ef
        return self.finders_of(self.index)


class FaissFlat(FaissPeer):
    name, kind = "FAISS flat", "exact"

    def build(self, folder: Path) -> None:
        self.index = faiss.IndexFlat(self.data.vectors.shape[1], self.metric)
        self.index.add(self.data.vectors)

    def save(self, folder: Path) -> None:
        """The set itself is all there is to keep."""

    def load(self, folder: Path) -> None:
        self.build(folder)

    def finders(self) -> tuple[Find, Find]:
        return self.finders_of(self.index)


@dataclass(eq=False)
class Scann(Peer):
    name, kind, package = "ScaNN", "partitioned", "scann"
    query_shape = (-1,)

    leaves: int
    block: int = 2
    """Dimensions to a 4-bit code."""
    threshold: float | None = None
    """Of the anisotropic loss. This and SOAR are for inner products only."""
    soar: float | None = None

    def build(self, folder: Path) -> None:
        import scann  # It has wheels for Linux alone.

        cosine = self.data.metric == "cosine"
        builder = scann.scann_ops_pybind.builder(
            self.data.vectors, K, "dot_product" if cosine else "squared_l2"
        )
        builder.tree(
            self.leaves,
            1,
            training_sample_size=min(100 * self.leaves, len(self.data.vectors)),
            spherical=cosine,
            quantize_centroids=True,
            soar_lambda=self.soar,
        )
        builder.score_ah(self.block, self.threshold or np.nan, training_sample_size=TRAINING_ROWS)
        self.index = builder.reorder(K).set_n_training_threads(1).build()

    def save(self, folder: Path) -> None:
        self.index.serialize(str(folder), relative_path=True)

    def load(self, folder: Path) -> None:
        import scann

        self.index = scann.scann_ops_pybind.load_searcher(str(folder))

    def index_bytes(self, folder: Path) -> int:
        # Its files spend a byte on each 4-bit code, which it packs in memory.
        unpacked = sum(path.stat().st_size for path in folder.glob("hashed_dataset*.npy"))
        return super().index_bytes(folder) - self.data.vectors.nbytes - unpacked // 2

    def knobs(self) -> Mapping[str, Sequence[float]]:
        return {"nprobe": steps(1, self.leaves), "refine": steps(2 * K, DEEPEST_REFINEMENT)}

    def finders(self, nprobe: int, refine: int) -> tuple[Find, Find]:
        search, search_batched = self.index.searcher.search, self.index.search_batched
        return (
            lambda query: search(query, K, refine, nprobe)[0],
            lambda queries: search_batched(queries, K, refine, nprobe)[0],
        )
