"""The methods that weight or resample the rows and then fit an ordinary estimator."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from rarecast_models.catalogue.entry import Method, Parameters

Estimator = Literal["lightgbm", "logistic", "forest", "tree", "knn"]

_TREES: tuple[Estimator, ...] = ("lightgbm", "forest", "tree")
_USED_BY: dict[str, tuple[Estimator, ...]] = {
    "n_estimators": ("lightgbm", "forest"),
    "num_leaves": ("lightgbm",),
    "learning_rate": ("lightgbm",),
    "C": ("logistic",),
    "n_neighbors": ("knn",),
}


class EstimatorSettings(Parameters):
    """`estimator` is one of `Estimator`, or a method's own."""

    used_by: ClassVar = _USED_BY

    estimator: str
    n_estimators: int | None = Field(
        default=None,
        ge=1,
        le=10_000,
        description="Boosting rounds or trees. By default lightgbm stops early and forest has 100.",
    )
    num_leaves: int = Field(default=24, ge=2, le=4096, description="Leaves per lightgbm tree.")
    learning_rate: float = Field(default=0.05, gt=0, le=1, description="lightgbm's step size.")
    C: float = Field(default=1.0, ge=1e-9, le=1e9, description="logistic's inverse L2 penalty.")
    n_neighbors: int = Field(default=5, ge=1, le=1000, description="How many rows vote in knn.")

    @model_validator(mode="after")
    def _refuse_what_has_no_effect(self) -> Self:
        for name, estimators in self.used_by.items():
            changed = getattr(self, name) != type(self).model_fields[name].default
            if changed and self.estimator not in estimators:
                raise ValueError(f"{name} is for {' and '.join(estimators)}, not {self.estimator}")
        return self

    def in_use(self) -> dict[str, Any]:
        unused = {
            name for name, estimators in self.used_by.items() if self.estimator not in estimators
        }
        return self.model_dump(mode="json", exclude=unused)


class EstimatorParameters(EstimatorSettings):
    used_by: ClassVar = _USED_BY | dict.fromkeys(("max_depth", "min_samples_leaf"), _TREES)

    estimator: Estimator = Field(default="lightgbm", description="The model that is fitted.")
    max_depth: int | None = Field(
        default=None, ge=1, le=1000, description="The depth of each tree. No limit by default."
    )
    min_samples_leaf: int | None = Field(
        default=None,
        ge=1,
        le=1_000_000,
        description="Fewest rows in a leaf. By default 1, or up to 20 for lightgbm.",
    )


class OverParameters(EstimatorParameters):
    ratio: float = Field(
        default=1.0, gt=0, le=1, description="Each class grows to this share of the commonest."
    )


class UnderParameters(EstimatorParameters):
    ratio: float = Field(
        default=1.0,
        ge=1e-6,
        le=1,
        description="Each class shrinks until the rarest is this share of it.",
    )


class SmoteParameters(OverParameters):
    k_neighbors: int = Field(
        default=5, ge=1, le=100, description="A new row lies towards one of this many neighbours."
    )


class BorderlineParameters(SmoteParameters):
    m_neighbors: int = Field(
        default=10, ge=1, le=100, description="Neighbours that decide if a row is on the border."
    )


class EnnParameters(SmoteParameters):
    enn_neighbors: int = Field(
        default=3, ge=1, le=100, description="A row stays if this many neighbours share its class."
    )


METHODS = (
    Method("none", "The estimator on the rows as they are.", EstimatorParameters),
    Method(
        "class_weight", "Weights rows so that every class counts the same.", EstimatorParameters
    ),
    Method("smote", "Adds rare rows between neighbouring rare rows.", SmoteParameters),
    Method("random_over", "Repeats rare rows at random.", OverParameters),
    Method("random_under", "Drops common rows at random.", UnderParameters),
    Method("borderline_smote", "SMOTE from rare rows near another class.", BorderlineParameters),
    Method("adasyn", "SMOTE with more new rows where other classes crowd in.", SmoteParameters),
    Method("smote_tomek", "SMOTE, then drops nearest pairs of two classes.", SmoteParameters),
    Method("smote_enn", "SMOTE, then drops rows whose neighbours disagree.", EnnParameters),
)
