"""Learning hash tables: the methods and their evaluation. Arrays go in, and a model comes out.

Each method works without a server or a database, in scikit-learn's manner:

    codes = Bdchr(bits=32, tables=5).fit(vectors, labels).encode(vectors)
"""

from .auto import Auto
from .base import Method
from .methods.bdchr import Bdchr
from .methods.bsplh import Bsplh
from .methods.dch import Dch
from .methods.grh import Grh
from .methods.itq import Itq
from .methods.itq_cca import ItqCca
from .methods.ksh import Ksh
from .methods.lsh import Lsh
from .methods.splh import Splh
from .registry import make_method

__all__ = [
    "Auto",
    "Bdchr",
    "Bsplh",
    "Dch",
    "Grh",
    "Itq",
    "ItqCca",
    "Ksh",
    "Lsh",
    "Method",
    "Splh",
    "make_method",
]
