"""`hashkin.Client`: one method for each thing that the service does."""

import copy
import time
from collections.abc import Iterable, Iterator
from types import EllipsisType
from typing import Any, Literal, Self, TypedDict, TypeVar, Unpack

import httpx
import msgspec
import numpy as np
from numpy.typing import ArrayLike

from hashkin.arrays import Metric, Mode
from hashkin.client import batches, envelopes, inputs
from hashkin.client.connection import Connection, parse
from hashkin.client.inputs import Image, Labels, Name, Object
from hashkin.client.replies import Codes, Collection, Item, Job, Model, Results, Stats
from hashkin.errors import ConflictError, InvalidInputError, TrainingError, UnavailableError
from hashkin.progress import Progress, silent

T = TypeVar("T")

_PAGE_ITEMS = 1_000
_LONGEST_POLL_SECONDS = 0.5


class SearchOptions(TypedDict, total=False):
    """The options of POST /query, besides `k`."""

    mode: Mode
    filter: Object | None
    candidates: int | None
    offset: int
    recall: float | None
    model: int | None
    fit: int | None
    max_distance: float | None
    exhaustive: bool


class Client:
    """One collection of a hashkin service. Threads may share a client.

    A long call is sent as several requests of at most `batch_size` items and `batch_bytes` bytes.
    Each request is all or none, and an error says how far the call got.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        *,
        key: str | None = None,
        collection: str = "default",
        timeout: float | None = 120,
        retries: int = 4,
        batch_size: int = batches.MOST_ITEMS,
        batch_bytes: int = 8_000_000,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        if batch_size < 1:
            raise InvalidInputError("batch_size must be at least 1")
        self._collection = inputs.name_of(collection, "collection")
        self._batch_size, self._batch_bytes = batch_size, batch_bytes
        self._connection = Connection(url, key, timeout, retries, transport)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Client({self._connection.url!r}, collection={self._collection!r})"

    def close(self) -> None:
        self._connection.close()

    def collection(self, name: str) -> Self:
        """A client of another collection, on the same connections."""
        other = copy.copy(self)
        other._collection = inputs.name_of(name, "collection")
        return other

    # Writing

    def index(
        self,
        ids: Iterable[Name],
        vectors: ArrayLike,
        labels: Iterable[Labels] | None = None,
        metadata: Iterable[Object | None] | None = None,
        *,
        metric: Metric | None = None,
        progress: Progress = silent,
    ) -> int:
        """Add or update items, given column by column, and return how many. `vectors` is (n, d).

        None keeps the labels or metadata that an item has; [] and {} clear them.
        """
        entries, rows = inputs.entries(ids, labels, metadata), inputs.matrix(vectors)
        inputs.check_length(rows, "vectors", len(entries))
        items = (entry | {"vector": inputs.packed(rows[row])} for row, entry in enumerate(entries))
        replies = self._post_in_parts(
            "/index", envelopes.Indexed, "items", items, {"metric": metric}, done="stored"
        )
        return _count_stored(replies, len(entries), progress)

    def index_images(
        self,
        images: Iterable[Image],
        ids: Iterable[Name] | None = None,
        labels: Iterable[Labels] | None = None,
        metadata: Iterable[Object | None] | None = None,
        *,
        progress: Progress = silent,
    ) -> int:
        """Embed and store photographs, as paths or bytes. Ids default to file names."""
        images = inputs.image_list(images)
        ids = map(inputs.file_name, images) if ids is None else ids
        entries = inputs.entries(ids, labels, metadata)
        inputs.check_length(images, "images", len(entries))

        def send(part: list[tuple[dict[str, Any], bytes]]) -> envelopes.Indexed:
            files = [(entry["id"], content) for entry, content in part]
            items = {"items": [entry for entry, _ in part]}
            return self._upload("/index/images", envelopes.Indexed, files, items)

        uploads = zip(entries, map(inputs.contents, images), strict=True)
        most = min(self._batch_size, batches.MOST_IMAGES)
        parts = batches.split(uploads, most, self._batch_bytes, lambda upload: len(upload[1]))
        return _count_stored(batches.send_each(parts, send, "stored"), len(entries), progress)

    def update(self, id: Name, labels: Labels = None, metadata: Object | None = None) -> Item:
        """Replace an item's labels, and merge keys into its metadata; None removes a key."""
        route = f"PATCH /items/{inputs.in_path(id, 'id')}"
        return self._call(route, Item, inputs.edit(labels, metadata))

    def update_batch(
        self,
        ids: Iterable[Name],
        labels: Iterable[Labels] | None = None,
        metadata: Iterable[Object | None] | None = None,
    ) -> int:
        """`update` for many items, given column by column. Returns how many."""
        items = inputs.entries(ids, labels, metadata)
        replies = self._post_in_parts("/update", envelopes.Updated, "items", items, done="updated")
        return sum(reply["updated"] for reply in replies)

    def delete(
        self, ids: Name | Iterable[Name] | None = None, *, filter: Object | None = None
    ) -> int:
        """Delete one item, several, or all that match a filter. Returns how many really went."""
        if ids is None and filter is not None:
            body = {"filter": inputs.json_object(filter, "filter")}
            return self._call("POST /delete", envelopes.Deleted, body, repeatable=False)["deleted"]
        if ids is None or filter is not None:
            raise InvalidInputError("give either ids or a filter")
        names = inputs.id_list([ids] if isinstance(ids, str | int | np.integer) else ids)
        replies = self._post_in_parts(
            "/delete", envelopes.Deleted, "ids", names, done="deleted", repeatable=False
        )
        return sum(reply["deleted"] for reply in replies)

    # Reading

    def get(self, id: Name, *, vector: bool = False) -> Item:
        """One item, or NotFoundError."""
        return self._call(f"GET /items/{inputs.in_path(id, 'id')}", Item, vector=vector)

    def get_batch(self, ids: Iterable[Name], *, vector: bool = False) -> list[Item]:
        """Those of the items that exist, once each, in the order asked for."""
        names = dict.fromkeys(inputs.id_list(ids))
        replies = self._post_in_parts(
            "/get", envelopes.Items, "ids", names, {"vector": vector}, most=_PAGE_ITEMS
        )
        return [item for reply in replies for item in reply["items"]]

    def items(self, filter: Object | None = None) -> Iterator[Item]:
        """Every item, or those that match, in the order of arrival. Fetches a page at a time."""
        text = msgspec.json.encode(inputs.json_object(filter or {}, "filter")).decode()
        limit = min(self._batch_size, _PAGE_ITEMS)
        cursor: str | None = ""
        while cursor is not None:
            page = self._call("GET /items", envelopes.Page, limit=limit, cursor=cursor, filter=text)
            yield from page["items"]
            cursor = page["next_cursor"]

    def thumbnail(self, id: Name) -> bytes:
        """The item's picture, as an image file, or NotFoundError."""
        route = f"GET /thumbnails/{inputs.in_path(id, 'id')}"
        return self._connection.send(route, {"collection": self._collection}).content

    def suggestions(self, limit: int = 20) -> list[Item]:
        """The unlabelled items most worth labelling."""
        return self._call("GET /labels/suggestions", envelopes.Items, limit=limit)["items"]

    # Searching

    def query(
        self,
        vector: ArrayLike | None = None,
        k: int = 10,
        *,
        id: Name | None = None,
        image: Image | None = None,
        **options: Unpack[SearchOptions],
    ) -> Results:
        """The k items nearest to a vector, to a stored item, or to a photograph (path or bytes)."""
        if sum(subject is not None for subject in (vector, id, image)) != 1:
            raise InvalidInputError("give one of vector, id and image")
        body = _search_fields(k, options)
        if image is not None:
            files = [("image", inputs.contents(image))]
            found = self._upload("/query/image", envelopes.Found, files, {"options": body})
        else:
            body["vector"] = None if vector is None else inputs.one_vector(vector)
            body["id"] = None if id is None else inputs.name_of(id, "id")
            found = self._call("POST /query", envelopes.Found, body)
        return Results(found["results"], found["model"], found.get("fit"))

    def query_batch(
        self,
        vectors: ArrayLike | None = None,
        k: int = 10,
        *,
        ids: Iterable[Name] | None = None,
        **options: Unpack[SearchOptions],
    ) -> list[Results]:
        """`query` for each row of (n, d) `vectors`, or for each id."""
        subjects: Iterable[str]
        if vectors is not None and ids is None:
            field, subjects = "vectors", map(inputs.packed, inputs.matrix(vectors))
        elif ids is not None and vectors is None:
            field, subjects = "ids", inputs.id_list(ids)
        else:
            raise InvalidInputError("give either vectors or ids")
        body = _search_fields(k, options)
        most = batches.most_queries(depth=k + (options.get("offset") or 0))
        replies = self._post_in_parts(
            "/query/batch", envelopes.FoundForEach, field, subjects, body, most=most
        )
        return [
            Results(own, reply["model"], reply.get("fit"))
            for reply in replies
            for own in reply["results"]
        ]

    def encode(self, vectors: ArrayLike) -> Codes:
        """The active model's binary codes for (n, d) vectors."""
        rows = map(inputs.packed, inputs.matrix(vectors))
        replies = list(self._post_in_parts("/encode", envelopes.HexCodes, "vectors", rows))
        if not replies:
            raise InvalidInputError("vectors is empty")
        if len({reply["model"] for reply in replies}) > 1:
            message = "another model became active during this call: encode again"
            raise ConflictError(message, code="model_changed")
        codes = [code for reply in replies for code in reply["codes"]]
        packed = np.frombuffer(bytearray.fromhex("".join(codes)), np.uint8).reshape(len(codes), -1)
        return Codes(codes=packed, bits=replies[0]["bits"], model=replies[0]["model"])

    # Training

    def retrain(
        self,
        method: str = "auto",
        *,
        tables: int | None = None,
        bits: int | None = None,
        seed: int = 0,
        params: Object | None = None,
        activate: Literal["if_better", "always", "never"] = "if_better",
        wait: bool = True,
        progress: Progress = silent,
    ) -> Job:
        """Train a new model. With `wait`, returns the job once it has succeeded."""
        request = {"method": method, "tables": tables, "bits": bits, "seed": seed}
        body = inputs.json_object(request | {"params": params, "activate": activate}, "the request")
        job = self._call("POST /admin/retrain", Job, body, repeatable=False)
        return self.wait(job, progress=progress) if wait else job

    def activate(self, version: int, *, wait: bool = True, progress: Progress = silent) -> Job:
        """Switch to a stored model. This is the rollback."""
        route = f"POST /admin/models/{inputs.in_path(version, 'version')}/activate"
        job = self._call(route, Job, repeatable=False)
        return self.wait(job, progress=progress) if wait else job

    def wait(
        self, job: Job | str, *, timeout: float | None = None, progress: Progress = silent
    ) -> Job:
        """The job once it has succeeded. If it fails or is cancelled, raises TrainingError."""
        started = time.monotonic()
        while (now := self.job(job)).state in ("queued", "running"):
            progress(now.stage or now.state, now.progress)
            waited = time.monotonic() - started
            if timeout is not None and waited >= timeout:
                message = f"job {now.id} is still {now.state} after {timeout:g} s, and goes on"
                raise UnavailableError(message, code="job_unfinished")
            time.sleep(min(0.02 + waited / 10, _LONGEST_POLL_SECONDS))
        if now.state == "cancelled":
            raise TrainingError(f"job {now.id} was cancelled", code="job_cancelled")
        if now.state == "failed":
            raise TrainingError(now.error or f"job {now.id} failed")
        progress("done", 1.0)
        return now

    def job(self, job: Job | str) -> Job:
        """The job as it is now."""
        return self._call(f"GET {_job_path(job)}", Job)

    def cancel(self, job: Job | str) -> Job:
        """Cancel a job. One that has ended stays as it is."""
        return self._call(f"DELETE {_job_path(job)}", Job)

    def jobs(self) -> list[Job]:
        """The latest jobs, newest first."""
        return self._call("GET /admin/jobs", envelopes.Jobs)["jobs"]

    def models(self) -> list[Model]:
        """The stored models, newest first."""
        return self._call("GET /admin/models", envelopes.Models)["models"]

    # Collections and the service

    def stats(self) -> Stats:
        return self._call("GET /stats", Stats)

    def collections(self) -> list[Collection]:
        reply = self._connection.send("GET /collections", {})
        return parse(reply, envelopes.Collections)["collections"]

    def create_collection(
        self,
        name: str,
        *,
        metric: Metric | None = None,
        dimensions: int | None = None,
        recall: float | EllipsisType | None = ...,
    ) -> Self:
        """A client of the collection, which is created unless it exists with these settings.

        `recall`, if given, becomes the default for its queries. None takes that away.
        """
        settings: dict[str, object] = {"metric": metric, "dimensions": dimensions}
        if recall is not ...:
            settings["recall"] = recall
        body: dict[str, object] = {**inputs.json_object(settings, "the request")}
        if recall is None:
            body["recall"] = msgspec.Raw(b"null")  # a None is left out of a body
        self._connection.send(f"PUT /collections/{inputs.in_path(name, 'name')}", {}, body)
        return self.collection(name)

    def delete_collection(self, name: str) -> bool:
        """Delete a collection with its items and models. Returns whether it existed."""
        route = f"DELETE /collections/{inputs.in_path(name, 'name')}"
        reply = self._connection.send(route, {}, repeatable=False)
        return bool(parse(reply, envelopes.Deleted)["deleted"])

    def metrics(self) -> str:
        """The service's figures, as Prometheus text."""
        return self._connection.send("GET /metrics", {}).text

    def is_ready(self) -> bool:
        """Whether the service can answer now. Asks once."""
        try:
            self._connection.send("GET /readyz", {}, retries=0)
        except UnavailableError:
            return False
        return True

    def _call(
        self,
        route: str,
        shape: type[T],
        body: Object | None = None,
        *,
        repeatable: bool = True,
        **params: str | int,
    ) -> T:
        params["collection"] = self._collection
        return parse(self._connection.send(route, params, body, repeatable=repeatable), shape)

    def _upload(self, path: str, shape: type[T], files: list[tuple[str, bytes]], json: Object) -> T:
        parts = [("file", file) for file in files]
        parts += [(name, (name, msgspec.json.encode(value))) for name, value in json.items()]
        params = {"collection": self._collection}
        return parse(self._connection.send(f"POST {path}", params, files=parts), shape)

    def _post_in_parts(
        self,
        path: str,
        shape: type[T],
        field: str,
        values: Iterable[object],
        rest: Object | None = None,
        *,
        most: int | None = None,
        done: str | None = None,
        repeatable: bool = True,
    ) -> Iterator[T]:
        """Replies to bodies of `rest` and, under `field`, the next few values."""

        def send(part: list[msgspec.Raw]) -> T:
            body = {field: part, **(rest or {})}
            return self._call(f"POST {path}", shape, body, repeatable=repeatable)

        most = min(self._batch_size, most or self._batch_size)
        parts = batches.split(batches.encoded(values), most, self._batch_bytes)
        return batches.send_each(parts, send, done)


def _search_fields(k: int, options: SearchOptions) -> dict[str, Any]:
    given = {name: value for name, value in options.items() if value is not None}
    return inputs.json_object({"k": k, **given}, "a search option")


def _count_stored(replies: Iterable[envelopes.Indexed], total: int, progress: Progress) -> int:
    stored = 0
    for reply in replies:
        stored += reply["indexed"]
        progress("indexing", stored / total)
    return stored


def _job_path(job: Job | str) -> str:
    return f"/admin/jobs/{inputs.in_path(job.id if isinstance(job, Job) else job, 'job')}"
