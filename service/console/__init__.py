"""The console: static files that use the same API as any other client."""

import mimetypes
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

_FILES = Path(__file__).parent / "static"
_HEADERS = {
    # Trusted types make the browser refuse any string that a script offers as markup.
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    # Checked on each load, so that an upgrade never mixes old modules with new.
    "Cache-Control": "no-cache",
    "X-Content-Type-Options": "nosniff",
}


class _Files(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers.update(_HEADERS)
        return response


def add_console(app: FastAPI) -> None:
    mimetypes.add_type("text/javascript", ".js")  # some systems say text/plain, which is refused

    @app.get("/", include_in_schema=False)
    def page() -> FileResponse:
        return FileResponse(_FILES / "index.html", headers=_HEADERS)

    app.mount("/static", _Files(directory=_FILES))
