from tests.engine.conftest import open_engine

__all__ = ["open_engine"]
