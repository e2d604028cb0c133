"""imbalanced-learn's ensembles, each of whose members sees a balanced draw of the rows."""

from pydantic import Field

from rarecast_models.catalogue.entry import Method, Parameters


class EnsembleParameters(Parameters):
    ratio: float = Field(
        default=1.0,
        ge=1e-6,
        le=1,
        description="In each draw, a class shrinks until the rarest is this share of it.",
    )


class BalancedForestParameters(EnsembleParameters):
    n_estimators: int = Field(default=100, ge=1, le=10_000, description="How many trees.")
    max_depth: int | None = Field(
        default=None, ge=1, le=1000, description="The depth of each tree. No limit by default."
    )


class RusBoostParameters(EnsembleParameters):
    rounds: int = Field(default=50, ge=1, le=5000, description="Boosting rounds.")
    max_depth: int = Field(default=3, ge=1, le=100, description="The depth of each tree.")
    learning_rate: float = Field(default=0.1, gt=0, le=2, description="Scales each round's weight.")


class EasyEnsembleParameters(RusBoostParameters):
    n_estimators: int = Field(default=10, ge=1, le=200, description="How many AdaBoost models.")
    learning_rate: float = Field(default=1.0, gt=0, le=2, description="Scales each round's weight.")


METHODS = (
    Method("balanced_forest", "A random forest of balanced draws.", BalancedForestParameters),
    Method("easy_ensemble", "Several AdaBoost models on balanced draws.", EasyEnsembleParameters),
    Method("rusboost", "AdaBoost with a balanced draw in each round.", RusBoostParameters),
)
