"""Reading a multipart body of photographs and one JSON part."""

import io
from collections.abc import Callable
from typing import TypeVar

from anyio import lowlevel, to_thread
from fastapi import Request
from python_multipart.multipart import parse_options_header
from starlette.datastructures import UploadFile
from starlette.types import Message, Receive

from hashkin.api.checks import check_count
from hashkin.errors import InvalidInputError, LimitExceededError

from .context import Call
from .parsing import check_media_type, incomplete, parse_piece, read_body

T = TypeVar("T")

_PARSED_AT_ONCE = 64 << 10


async def read_upload(
    call: Call, most: int, json_part: str, validate: Callable[[bytes], T]
) -> tuple[list[tuple[str, bytes]], T | None]:
    """Each file's name and contents, and the JSON part if there is one."""
    service, request = call.service, call.request
    check_media_type(call, "multipart/form-data")
    limit = service.settings.max_body_bytes
    body = await read_body(call)
    await to_thread.run_sync(_check_parts, request.headers["content-type"], body, most)
    replayed = Request(request.scope, _replay(body))
    async with replayed.form(max_files=most + 2, max_fields=most + 2, max_part_size=limit) as form:
        if unknown := [name for name in form if name not in ("file", json_part)]:
            raise InvalidInputError(f"the part {unknown[0]!r:.80} is unknown", code="unknown_field")
        files = [part for part in form.getlist("file") if isinstance(part, UploadFile)]
        if not files or len(files) < len(form.getlist("file")):
            raise InvalidInputError("each image must be a part named file, with a file name")
        check_count(files, "file", most)
        if len(form.getlist(json_part)) > 1:
            raise InvalidInputError(f"the part {json_part} is given more than once")
        part = form.get(json_part)
        json = await part.read() if isinstance(part, UploadFile) else part and part.encode()
        named = [(file.filename or "", await file.read()) for file in files]
    if not json:
        return named, None
    return named, await to_thread.run_sync(
        parse_piece, validate, json, json_part, limiter=service.parsers
    )


def _check_parts(content_type: str, body: bytes, most: int) -> None:
    """Starlette would quietly drop the last file of a body that was cut short."""
    boundary = b"\r\n--" + parse_options_header(content_type)[1].get(b"boundary", b"")
    if body.rfind(boundary + b"--") < 0:
        raise incomplete("the multipart body lacks its closing boundary")
    if (count := body.count(boundary)) > most + 2:
        raise LimitExceededError(f"there are {count} parts; the limit is {most} named file")


def _replay(body: bytes) -> Receive:
    """The body again, a little at a time, so that other requests are served meanwhile."""
    stream = io.BytesIO(body)

    async def receive() -> Message:
        await lowlevel.checkpoint()
        part = stream.read(_PARSED_AT_ONCE)
        return {"type": "http.request", "body": part, "more_body": bool(part)}

    return receive
