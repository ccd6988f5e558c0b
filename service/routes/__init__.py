"""The routes. Each parses, calls one function of the engine, and shapes the reply."""

from . import collections, images, items, operating, search, training

# The busiest routes come first, since a path is matched against them in turn.
ENDPOINTS = [
    endpoint
    for module in (search, items, images, collections, training, operating)
    for endpoint in module.routes.endpoints
]
