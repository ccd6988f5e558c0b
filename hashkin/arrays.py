"""Names for the array types that the whole package passes around."""

from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]
Bytes: TypeAlias = NDArray[np.uint8]
Integers: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]

Metric: TypeAlias = Literal["l2", "cosine"]
Mode: TypeAlias = Literal["semantic", "hash", "similar", "exact"]
