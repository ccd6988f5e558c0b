"""The stored fit of each collection's index, and the lease under which one process makes the next.

Whoever writes here has locked the collection's row.
"""

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from hashkin.store.collections import Collection
from hashkin.store.schema import fit_leases, fits
from hashkin.store.sql import Now


def body(connection: Connection, collection_id: int) -> bytes | None:
    stored: bytes | None = connection.scalar(
        select(fits.c.body).where(fits.c.collection == collection_id)
    )
    return stored


def replace(connection: Connection, collection: Collection, new_body: bytes, sequence: int) -> None:
    """Store the next fit, which was made from the items as they were at `sequence`."""
    connection.execute(delete(fits).where(fits.c.collection == collection.id))
    connection.execute(insert(fits), {"collection": collection.id, "body": new_body})
    collection.fit, collection.fit_sequence = (collection.fit or 0) + 1, sequence


def is_leased(connection: Connection, collection_id: int) -> bool:
    live = fit_leases.c.collection == collection_id, fit_leases.c.lease_ends > Now()
    return connection.scalar(select(fit_leases.c.holder).where(*live)) is not None


def take_lease(connection: Connection, collection_id: int, holder: str, seconds: float) -> bool:
    if is_leased(connection, collection_id):
        return False
    connection.execute(delete(fit_leases).where(fit_leases.c.collection == collection_id))
    lease = {"collection": collection_id, "holder": holder, "lease_ends": Now() + seconds}
    connection.execute(insert(fit_leases).values(lease))
    return True


def renew_lease(connection: Connection, collection_id: int, holder: str, seconds: float) -> bool:
    """False if another process has taken it over."""
    renewed = update(fit_leases).where(_held(collection_id, holder))
    return connection.execute(renewed.values(lease_ends=Now() + seconds)).rowcount > 0


def end_lease(connection: Connection, collection_id: int, holder: str) -> None:
    connection.execute(delete(fit_leases).where(_held(collection_id, holder)))


def _held(collection_id: int, holder: str) -> ColumnElement[bool]:
    return (fit_leases.c.collection == collection_id) & (fit_leases.c.holder == holder)
