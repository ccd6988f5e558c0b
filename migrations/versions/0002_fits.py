"""A collection's own fit for its index, the lease to make one, and its default recall."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("collections", sa.Column("recall", sa.Double))
    op.add_column("collections", sa.Column("fit", sa.Integer))
    op.add_column("collections", sa.Column("fit_counter", sa.BigInteger))
    op.create_table(
        "fits",
        sa.Column("collection", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "fit_leases",
        sa.Column("collection", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("holder", sa.Text, nullable=False),
        sa.Column("lease_ends", sa.Double, nullable=False),
    )
