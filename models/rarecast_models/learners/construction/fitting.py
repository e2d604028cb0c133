"""One fit's constructed features, and its rows with them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rarecast_models.arrays import Floats, Singles
from rarecast_models.learners.construction.formulas import find_formulas
from rarecast_models.learners.construction.rates import find_sets, fit_rates
from rarecast_models.learners.construction.residuals import find_residuals
from rarecast_models.learners.fit import Prepared, Run
from rarecast_models.scoring.constructed import NO_COLUMN, SIGNS, Construction


@dataclass(frozen=True, eq=False)
class FittedConstruction:
    """`held_out` has the sets' statistics for the rows that it was fitted on."""

    construction: Construction
    held_out: Singles
    names: list[str]

    def for_training(self, rows: Prepared) -> Prepared:
        matrix = self.construction.extend(rows.sample.matrix)
        matrix[:, matrix.shape[1] - self.held_out.shape[1] :] = self.held_out
        return _with_matrix(rows, matrix)

    def for_testing(self, rows: Prepared) -> Prepared:
        return _with_matrix(rows, self.construction.extend(rows.sample.matrix))


def _with_matrix(rows: Prepared, matrix: Floats) -> Prepared:
    kinds = np.zeros(matrix.shape[1], np.bool_)
    kinds[: len(rows.sample.categorical)] = rows.sample.categorical
    return replace(rows, sample=replace(rows.sample, matrix=matrix, categorical=kinds))


def fit_construction(rows: Prepared, run: Run, effort: float) -> FittedConstruction:
    formulas = sets = np.empty((0, 3), np.int64)
    if residuals := find_residuals(rows.sample, run.seed):
        is_date = np.array([name in run.dates for name in run.column_names])
        formulas = find_formulas(rows.sample, residuals, is_date, effort)
        sets = find_sets(rows.sample, residuals)
    *tables, held_out = fit_rates(rows, sets, run.seed)
    construction = Construction(formulas, sets, *tables)  # type: ignore[arg-type]
    return FittedConstruction(construction, held_out, _describe(construction, run.column_names))


def _describe(construction: Construction, columns: Sequence[str]) -> list[str]:
    names, found = list(columns), []
    for operation, a, b in construction.formulas.tolist():
        found.append(f"{names[a]} {SIGNS[operation]} {names[b]}")
        names.append(f"({found[-1]})")
    sets = (" and ".join(names[c] for c in own if c != NO_COLUMN) for own in construction.sets)
    return found + [f"count and class rate by {own}" for own in sets]
