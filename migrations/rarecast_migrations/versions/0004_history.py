"""Add the memory of each entity's events."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("logs", sa.Column("memory", sa.JSON(none_as_null=True), nullable=True))
    op.add_column("decisions", sa.Column("history", sa.LargeBinary(), nullable=True))
    op.create_table(
        "timelines",
        sa.Column(
            "key",
            sa.BigInteger().with_variant(sa.Integer(), "sqlite"),
            nullable=False,
            autoincrement=False,
        ),
        sa.Column("log", sa.Integer(), nullable=False),
        sa.Column("entries", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["log"], ["logs.id"], name="fk_timelines_log", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("key", name="pk_timelines"),
    )
    op.create_index("ix_timelines_log", "timelines", ["log", "key"])
    if op.get_bind().dialect.name == "postgresql":
        # Each payment rewrites its card's row. Compressing it, or moving it out of line, is slow.
        op.execute("ALTER TABLE timelines SET (toast_tuple_target = 8160, fillfactor = 50)")
