"""Who enters on each set, and with which build settings."""

from benchmarks.neighbours.entrant import Entrant
from benchmarks.neighbours.ours import Hashkin, HashkinExact
from benchmarks.neighbours.peers import (
    FaissFlat,
    FaissHnsw,
    FaissIvfPq,
    FaissIvfRabitq,
    IvfRabitq,
    Scann,
    SymphonyQG,
)
from benchmarks.neighbours.sets import VectorSet

# Powers of two near √n and 4√n.
LISTS = {"mnist": (256, 1024), "words": (512, 2048), "patches": (512, 2048), "sift": (1024, 4096)}
# SymphonyQG's builds after its default: the degree, the stored bits and the first graph.
GRAPHS = {
    "mnist": ((32, 8, "pipnn"), (64, 8, "pipnn")),
    "words": ((64, 32, "pipnn"), (64, 8, "pipnn")),
    "patches": ((64, 32, "pipnn"), (32, 8, "random")),
    "sift": ((64, 32, "pipnn"), (32, 8, "pipnn")),
}


def lineup(data: VectorSet) -> list[list[Entrant]]:
    """In waves, the most telling first. Every set has the same number of waves."""
    few, many = LISTS[data.name]
    dimension, cosine = data.vectors.shape[1], data.metric == "cosine"
    # Many of MNIST's pixels say nothing, so its codes can be shorter.
    block, rotation = (4, "PCA256,RR") if data.name == "mnist" else (2, "RR")
    codes = f"PQ{dimension // block}x4fs"
    # A graph finds the nearest of many centroids sooner, unless a query needs hundreds of them.
    fine = f"IVF{many}" if data.name == "words" else f"IVF{many}_HNSW32"
    threshold = 0.2 if cosine else None
    second, third = GRAPHS[data.name]
    return [
        [Hashkin(data), HashkinExact(data), SymphonyQG(data, degree=32, nbits=32), FaissFlat(data)],
        [
            IvfRabitq(data, many, nbits=32),
            FaissIvfPq(data, f"{fine},{codes}", inner_product=data.name == "words"),
            FaissIvfRabitq(data, f"{rotation},{fine},RaBitQfs"),
            Scann(data, many, block, threshold, soar=1.5 if cosine else None),
        ],
        [SymphonyQG(data, *second)],
        [FaissHnsw(data, links=24 if data.name == "words" else 16, ef_construction=100)],
        [
            IvfRabitq(data, few, nbits=32),
            FaissIvfPq(data, f"IVF{few},{codes}", inner_product=data.name == "words"),
            FaissIvfRabitq(data, f"{rotation},IVF{few},RaBitQfs"),
            Scann(data, few, block, threshold),
        ],
        [SymphonyQG(data, *third)],
    ]
