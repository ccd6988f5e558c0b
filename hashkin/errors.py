"""Every error that hashkin raises on purpose. `code` and `status` are what the HTTP API reports."""

import importlib
from types import ModuleType


class HashkinError(Exception):
    """A failure with a message meant for the user."""

    code = "internal_error"
    status = 500

    def __init__(self, message: str, *, code: str | None = None, status: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        if code is not None:
            self.code = code
        if status is not None:
            self.status = status

    def reword(self, message: str) -> None:
        self.message, self.args = message, (message,)


class InvalidInputError(HashkinError, ValueError):
    """A request, file or setting is wrong. Nothing was stored."""

    code = "invalid_input"
    status = 422


class LimitExceededError(InvalidInputError):
    """The input is larger than a stated limit."""

    code = "limit_exceeded"


class NotFoundError(HashkinError):
    """There is no such collection, item, model or job."""

    code = "not_found"
    status = 404


class ConflictError(HashkinError):
    """The request is well formed, but does not fit the collection's present state."""

    code = "conflict"
    status = 409


class AccessDeniedError(HashkinError):
    """The key is missing, wrong or too weak, or the request comes from a foreign site."""

    code = "forbidden"
    status = 403


class UnavailableError(HashkinError):
    """The database or service cannot answer just now. With status 503, nothing was done."""

    code = "unavailable"
    status = 503


class OutcomeUnknownError(UnavailableError):
    """The database was lost as it committed. The write happened entirely, or not at all."""

    code = "outcome_unknown"
    status = 502


class StorageFullError(HashkinError):
    """The disk has no room for the write. Nothing was stored."""

    code = "storage_full"
    status = 507


class TrainingError(HashkinError):
    """No model could be trained from this collection with these settings."""

    code = "training_failed"
    status = 422


class DamagedFileError(HashkinError):
    """Stored bytes are not what was written."""

    code = "damaged_file"


class NewerFormatError(HashkinError):
    """The data was written by a later hashkin, and has been left untouched."""

    code = "newer_format"


class MissingExtraError(HashkinError):
    """The feature needs an optional dependency."""

    code = "missing_extra"
    status = 501


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"this needs {error.name}, from the '{extra}' extra: "
            f'run pip install ".[{extra}]" in the hashkin checkout'
        ) from error
