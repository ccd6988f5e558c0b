"""Indexes, trains and searches with no server, in the data folder that it is given."""

import sys

import numpy as np

import hashkin


def main(folder: str) -> None:
    random = np.random.default_rng(0)
    kinds = np.arange(300) % 3
    vectors = (4 * np.eye(3, 16)[kinds] + random.normal(0, 0.5, (300, 16))).astype(np.float32)
    ids = [f"item-{row}" for row in range(300)]
    labels = [f"kind-{kind}" if row < 60 else None for row, kind in enumerate(kinds)]

    with hashkin.open(folder, collection="x") as client:
        assert client.index(ids, vectors, labels) == 300
        assert client.retrain(activate="always").activated
        results = client.query(vectors[0], k=3)
        assert results.ids[0] == "item-0"
        assert [result.predicted_label for result in results] == ["kind-0"] * 3
        nearest, distances = client.nearest(vectors[:2], k=3)
        assert np.shape(nearest) == np.shape(distances) == (2, 3)
        assert [own[0] for own in nearest] == ids[:2]
        kernel = client.stats().kernel
        assert kernel != "numpy"
    print(f"the local client works, with the {kernel} kernel")


if __name__ == "__main__":
    main(sys.argv[1])
