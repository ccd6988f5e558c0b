"""Making the four sets from MNIST, a table of word vectors and a folder of photographs."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.neighbours.sets import QUERIES, path_of, true_neighbours

Arrays = dict[str, np.ndarray]

SEED = 0
QUERY_PHOTOGRAPHS = 200
PATCH_TOKENS = 256_000
SIFT_DESCRIPTORS = 1_000_000
DINOV2 = "facebook/dinov2-small"


def mnist(path: Path) -> Arrays:
    with np.load(path) as file:
        vectors, labels = file["vectors"], file["labels"]
    held, kept = np.split(np.random.default_rng(SEED).permutation(len(vectors)), [QUERIES])
    return {
        "vectors": vectors[kept],
        "queries": vectors[held],
        "labels": labels[kept],
        "query_labels": labels[held],
    }


def words(path: Path) -> Arrays:
    vectors = np.load(path)
    vectors = vectors[vectors.any(axis=1)]
    held, kept = np.split(np.random.default_rng(SEED).permutation(len(vectors)), [QUERIES])
    return {"vectors": vectors[kept], "queries": vectors[held]}


def sift(folder: Path) -> Arrays:
    import cv2

    detector = cv2.SIFT_create()

    def describe(path: Path) -> np.ndarray:
        _, rows = detector.detectAndCompute(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), None)
        return np.empty((0, 128), np.float32) if rows is None else rows

    return from_photographs(folder, describe, SIFT_DESCRIPTORS)


def patches(folder: Path) -> Arrays:
    import torch
    from PIL import Image, ImageOps
    from transformers import AutoModel

    model = AutoModel.from_pretrained(DINOV2).eval()
    mean, deviation = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])

    def describe(path: Path) -> np.ndarray:
        # The model's own preprocessing, written out because its class needs torchvision.
        with Image.open(path) as image:
            square = ImageOps.fit(image.convert("RGB"), (256, 256), Image.Resampling.BICUBIC)
        pixels = (np.asarray(square, np.float32)[16:240, 16:240] / 255 - mean) / deviation
        with torch.inference_mode():
            tokens = model(torch.from_numpy(pixels).permute(2, 0, 1)[None]).last_hidden_state
        return tokens[0, 1:].numpy()  # The first token stands for the whole photograph.

    return from_photographs(folder, describe, PATCH_TOKENS)


def from_photographs(folder: Path, describe: Callable[[Path], np.ndarray], count: int) -> Arrays:
    """At least `count` rows of whole photographs, and queries from other photographs.

    A photograph's number is its place among the sorted paths, and its label is its folder's.
    """
    suffixes = {".jpg", ".jpeg", ".png"}
    paths = sorted(path for path in folder.glob("*/*") if path.suffix.lower() in suffixes)
    labels = np.unique([path.parent.name for path in paths], return_inverse=True)[1]
    random = np.random.default_rng(SEED)
    # Collections hold copies of a file, and a query's photograph must not be stored under any name.
    distinct = {path.read_bytes(): number for number, path in enumerate(paths)}
    waiting = iter(random.permutation(sorted(distinct.values())))

    def gather(wanted: int, most_each: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        blocks, numbers = [], []
        for number in waiting:
            rows = describe(paths[number])
            blocks.append(rows if most_each is None else random.permutation(rows)[:most_each])
            numbers += [number] * len(blocks[-1])
            if len(numbers) >= wanted:
                return np.vstack(blocks), np.array(numbers)
        raise SystemExit(f"{folder} has too few photographs in class folders for {count:,} rows")

    queries, asked = (part[:QUERIES] for part in gather(QUERIES, QUERIES // QUERY_PHOTOGRAPHS))
    # Neighbouring queries from one photograph would find each other's items in the CPU's cache.
    order = random.permutation(QUERIES)
    queries, asked = queries[order], asked[order]
    vectors, stored = gather(count)
    return {
        "vectors": vectors,
        "queries": queries,
        "photographs": stored,
        "query_photographs": asked,
        "labels": labels[stored],
        "query_labels": labels[asked],
    }


# By set: how it is made, the option that names its source, and its metric.
RECIPES = {
    "mnist": (mnist, "mnist", "l2"),
    "words": (words, "words", "cosine"),
    "patches": (patches, "photographs", "cosine"),
    "sift": (sift, "photographs", "l2"),
}


def make_set(cache: Path, name: str, source: Path) -> None:
    make, _, metric = RECIPES[name]
    arrays = make(source)
    for part in ("vectors", "queries"):
        arrays[part] = arrays[part].astype(np.float32)
        if metric == "cosine":
            arrays[part] /= np.linalg.norm(arrays[part], axis=1, keepdims=True)
    truth = true_neighbours(arrays["vectors"], arrays["queries"])
    path = path_of(cache, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_suffix(".part").open("wb") as file:
        np.savez(file, truth=truth, metric=metric, **arrays)
    path.with_suffix(".part").replace(path)
