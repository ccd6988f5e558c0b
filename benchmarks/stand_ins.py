"""Servers that show what parts of a request cost: python -m benchmarks.stand_ins KIND PORT

`empty` reads the body and sends a fixed reply. `routed` is hashkin without its shortcut for
POST /query. Each runs a worker a core, as the benchmarks run hashkin.
"""

import os
import socket
import sys
from multiprocessing import Process

import uvicorn
from fastapi import FastAPI, Request, Response
from threadpoolctl import threadpool_limits

from hashkin.logs import log_as_json
from hashkin.service.app import create_app
from hashkin.service.shortcut import QueryShortcut
from hashkin.settings import load_settings


def empty() -> FastAPI:
    async def respond(request: Request) -> Response:
        await request.body()
        return Response(b" " * 1_500, media_type="application/json")

    (app := FastAPI()).add_route("/{path}", respond, ["GET", "POST"])
    return app


def routed() -> FastAPI:
    log_as_json("info")
    app = create_app(load_settings())
    app.user_middleware = [own for own in app.user_middleware if own.cls is not QueryShortcut]
    return app


def serve(kind: str, port: int) -> None:
    threadpool_limits(1)
    listener = socket.create_server(("127.0.0.1", port), reuse_port=True)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    app = {"empty": empty, "routed": routed}[kind]()
    options = {"access_log": False, "proxy_headers": False, "server_header": False, "ws": "none"}
    uvicorn.Server(uvicorn.Config(app, log_config=None, **options)).run([listener])


if __name__ == "__main__":
    for _ in range(os.cpu_count()):
        Process(target=serve, args=(sys.argv[1], int(sys.argv[2]))).start()
