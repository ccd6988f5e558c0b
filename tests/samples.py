"""Seeded items that fall into classes."""

import numpy as np


def clusters(count, dimensions=16, classes=4, seed=0, spread=0.5):
    """Vectors and the class of each. The classes' centres do not depend on the seed."""
    centres = np.random.default_rng(99).normal(size=(classes, dimensions))
    kinds = np.arange(count) % classes
    noise = np.random.default_rng(seed).normal(scale=spread, size=(count, dimensions))
    return (centres[kinds] + noise).astype(np.float32), kinds


def items(count, labelled=0, prefix="i", **shape):
    """Items for POST /index. The first `labelled` have their class as a label."""
    vectors, kinds = clusters(count, **shape)
    return [
        {"id": f"{prefix}{row}", "vector": vectors[row].tolist(), "metadata": {"row": row}}
        | ({"labels": [f"class{kinds[row]}"]} if row < labelled else {})
        for row in range(count)
    ]


def ids_of(entries):
    return [entry["id"] for entry in entries]
