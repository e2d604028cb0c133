"""Add the decision log."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "logs",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("model", sa.String(), nullable=True),
        sa.Column("enabled", sa.Boolean(), nullable=False),
        sa.Column("retention_days", sa.Double(), nullable=True),
        sa.Column("unreported", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_logs"),
        sa.UniqueConstraint("model", name="uq_logs_model"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "decisions",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("log", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("digest", sa.BigInteger(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("scored_at", sa.Double(), nullable=False),
        sa.Column("key_id", sa.String(), nullable=False),
        sa.Column("label", sa.String(), nullable=False),
        sa.Column("action", sa.String(), nullable=True),
        sa.Column("alert", sa.Boolean(), nullable=False),
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column("event_time", sa.Double(), nullable=True),
        sa.Column("outcome", sa.String(), nullable=True),
        sa.Column("outcome_at", sa.Double(), nullable=True),
        sa.Column("answer", sa.LargeBinary(), nullable=False),
        sa.Column("record", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["log"], ["logs.id"], name="fk_decisions_log", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("number", name="pk_decisions"),
    )
    op.create_index("ix_decisions_id", "decisions", ["log", "id", "digest", "version"], unique=True)
    op.create_index("ix_decisions_time", "decisions", ["log", "scored_at", "number"])
    op.create_index(
        "ix_decisions_queue",
        "decisions",
        ["log", "score", "number", "label", "action", "alert", "outcome"],
        sqlite_where=sa.text("alert = 1 AND outcome IS NULL"),
        postgresql_where=sa.text("alert AND outcome IS NULL"),
    )
