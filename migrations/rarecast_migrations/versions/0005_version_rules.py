"""Copy each version's rule out of its report, so that a list of versions need not read them."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    database = op.get_bind()
    for name in ("versions", "candidates"):
        column = sa.Column("rule", sa.JSON(none_as_null=True), nullable=False, server_default="{}")
        op.add_column(name, column)
        table = sa.table(
            name, sa.column("folder"), sa.column("report", sa.JSON), sa.column("rule", sa.JSON)
        )
        for folder in database.scalars(sa.select(table.c.folder)).all():
            own = table.c.folder == folder
            report = database.scalars(sa.select(table.c.report).where(own)).one()
            found = report["metrics"]["per_class"][report["positive_class"]]
            rule = {key: report[key] for key in ("target", "positive_class")}
            rule |= {key: report["decision"][key] for key in ("goal", "threshold")}
            rule |= {key: found[key] for key in ("recall", "precision")}
            database.execute(sa.update(table).where(own).values(rule=rule))
