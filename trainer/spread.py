"""The encoding pass, spread over other processes or machines."""

from hashkin.cluster import Mapper
from hashkin.index.vectors import Vectors
from hashkin.model import Encoding, Model
from hashkin.progress import Progress

from .pipeline import Encoder


def encoder_on(spread: Mapper) -> Encoder:
    """An encoder that hands `spread` the very batches that `encode_locally` would encode."""

    def encode(model: Model, vectors: Vectors, progress: Progress) -> Encoding:
        parts = [model.encode(vectors.matrix[:0])]
        done = 0
        for part in spread(model.encode, vectors.batches()):
            parts.append(part)
            done += len(part)
            progress("encoding", done / len(vectors))
        return Encoding.concatenate(parts)

    return encode
