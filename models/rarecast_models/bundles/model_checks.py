"""That an imported model's parts fit one another, before any kernel sees them."""

import numpy as np

from rarecast_models.bundles.requirements import finite, indices, require, shaped, within
from rarecast_models.bundles.scorer_checks import check_scorer
from rarecast_models.cells.dates import CALENDAR_PARTS
from rarecast_models.cells.zones import find_zone
from rarecast_models.encoding.columns import CategoryColumn, Column, NumberColumn, TextColumn
from rarecast_models.encoding.schema import Schema
from rarecast_models.evaluation import rules
from rarecast_models.evaluation.calibration import Calibration
from rarecast_models.evaluation.drift import BINS, EDGES, Reference
from rarecast_models.evaluation.held_out import HeldOut
from rarecast_models.features.features import AS_IT_IS, DISTANCE, LENGTH, WORD, Features
from rarecast_models.features.history.history import History
from rarecast_models.features.history.statistics import SEEN
from rarecast_models.features.history.wording import STATISTICS
from rarecast_models.model import Model
from rarecast_models.reading.options import MOST_ENTITY_COLUMNS

_PARTS = {
    "number": (AS_IT_IS,),
    "category": (AS_IT_IS,),
    "text": (LENGTH, WORD),
    "datetime": (DISTANCE, *range(len(CALENDAR_PARTS))),
}
_TINY, _HUGE = 1e-30, 1e30


def check_model(model: Model) -> None:
    classes, count = model.classes, len(model.classes.names)
    require(1 < count == len(set(classes.names)), "the classes")
    within("the classes", [classes.commonest, classes.positive], 0, count - 1)
    require(classes.commonest != classes.positive, "the positive class")
    _check_features(model.features)
    width = len(model.features.names)
    check_scorer(model.scorer, width, count)
    _check_calibration(model.calibration, count)
    finite("the prevalence", model.class_weights, count, low=_TINY)
    for rule in (model.rule, *(action.rule for action in model.actions)):
        _check_rule(rule, count, model.schema)
    for action in model.actions:
        within("an action's classes", action.classes, 0, count - 1)
    _check_reference(model.reference, model.features, count)
    if gaps := model.gaps:
        finite("the gaps' weights", gaps.weights, width, low=0)
        shaped("the gaps that matter", gaps.matters, width)
        if gaps.scorer is not None:
            check_scorer(gaps.scorer, width, count)


def _check_schema(schema: Schema) -> None:
    require(schema.columns and len(schema.positions) == len(schema.inputs), "the columns' names")
    for column in schema.inputs:
        _check_column(column)
    numbers = {column.name for column in schema.inputs if column.type == "number"}
    times = numbers | {column.name for column in schema.inputs if column.type == "datetime"}
    require(schema.amount_column in (None, *numbers), "the amount column")
    require(schema.time_column in (None, *times), "the time column")
    require({*schema.required} <= {*schema.feature_names}, "the required columns")
    require({*schema.history_columns} <= {*schema.entity_columns}, "the entity columns")
    for subgroup in schema.subgroups:
        rising = np.isfinite(subgroup.cuts).all() and (np.diff(subgroup.cuts) > 0).all()
        require(not subgroup.cuts or (rising and subgroup.column in numbers), "a subgroup's bands")


def _check_column(column: Column) -> None:
    what = f"the column {column.name[:60]!r}"
    if isinstance(column, CategoryColumn):
        require(column.names, what)
        within(what, column.nothing or 0, 0, len(column.code_names) - 1)
    elif not isinstance(column, TextColumn):
        finite(what, np.array([column.low, column.median, column.high]), 3)
        if isinstance(column, NumberColumn):
            require(column.decimal in ("", ".", ","), what)
        else:
            require(column.zone is None or find_zone(column.zone), what)


def _check_features(features: Features) -> None:
    schema, source, part = features.schema, features.source, features.part
    _check_schema(schema)
    indices("the features' sources", source, len(schema.inputs), None)
    shaped("the features' parts", part, len(source))
    for position, own in zip(source.tolist(), part.tolist(), strict=True):
        column = schema.inputs[position]
        require(own in _PARTS[column.type] and column not in schema.optional, "a feature's part")
        require(own != DISTANCE or schema.time_column, "a distance with no event time")
    flags = np.arange(len(part)) >= len(part) - len(features.words)
    in_place = len(features.words) <= len(part) and np.array_equal(part == WORD, flags)
    require(in_place and np.isin(source[flags], source[part == LENGTH]).all(), "the words")
    require((features.history is None) == (not schema.history_columns), "the history")
    if features.history:
        _check_history(features.history, schema)
    require(features.names, "a model with no features")


def _check_history(history: History, schema: Schema) -> None:
    clock, entities = history.clock, history.entities
    require(len(entities) <= MOST_ENTITY_COLUMNS, "the number of entities")
    require(history.features and sorted(entities) == sorted(schema.history_columns), "the history")
    require(clock.column == schema.time_column, "the history's time column")
    kind = schema.inputs[schema.positions[clock.column]].type
    require(clock.is_date == (kind == "datetime"), "the history's clock")
    within("the label delay", clock.label_delay, 0, _HUGE)
    windows = np.array([clock.longest_window, *(feature.window for feature in history.features)])
    within("the history's windows", windows, _TINY, min(clock.longest_window, _HUGE))
    require(not clock.is_date or not (windows % 1).any(), "a window of part of a second")
    shaped("the history's typical values", history.typical, len(history.features))
    for feature in history.features:
        known = feature.entity in entities and feature.statistic in STATISTICS
        require(
            known and (feature.value is None) == (feature.statistic < SEEN), "a history feature"
        )


def _check_calibration(calibration: Calibration, classes: int) -> None:
    finite("the calibration", calibration.slope, classes)
    finite("the calibration", calibration.offset, classes)
    within("the calibration's floor", calibration.floor, 1e-300, 1)


def _check_rule(rule: rules.Rule, classes: int, schema: Schema) -> None:
    if isinstance(rule, rules.NativeRule):
        finite("a rule's weights", rule.weights, classes)
    elif isinstance(rule, rules.CostRule):
        finite("a rule's costs", rule.costs, classes, classes)
    elif isinstance(rule, rules.PerClassRule):
        shaped("a rule's thresholds", rule.thresholds, classes)
        finite("a rule's weights", rule.weights, classes)
        finite("a rule's priorities", rule.priorities, classes)
        within("a rule's class", rule.commonest, 0, classes - 1)
    else:
        within("a rule's class", rule.positive, 0, classes - 1)
    if isinstance(rule, rules.ThresholdRule):
        within("a threshold", rule.threshold, 0, rules.NEVER)
    if isinstance(rule, rules.AmountRule):
        require(schema.amount_column, "a cost rule with no amount column")
        finite("a cost rule", np.array([rule.review_cost, rule.usual_amount]), 2)
        if rule.others:
            _check_rule(rule.others, classes, schema)


def _check_reference(reference: Reference, features: Features, classes: int) -> None:
    bins, width = reference.bins, len(features.names)
    shaped("the drift bins", bins.edges, width + 1, EDGES)
    require(np.array_equal(bins.categorical, features.categorical), "the drift bins' kinds")
    within("the drift bins' class", bins.commonest, 0, classes - 1)
    indices("the drift counts", reference.counts, 2**48, width + 2, BINS)
    if reference.served_scores is not None:
        indices("the drift counts", reference.served_scores, 2**48, BINS)
    require(reference.counts[:width].any(axis=1).all(), "a drift column with no rows")
    for edges, names in zip(bins.edges, features.category_names, strict=False):
        if names:
            within("the drift bins", edges[edges != np.inf], 0, len(names) - 1)


def check_held_out(held_out: HeldOut, model: Model) -> None:
    rows, classes, folds = len(held_out.labels), len(model.classes.names), held_out.folds.count
    require(held_out.classes == model.classes, "the held-out classes")
    require(len(held_out.calibrations) == folds + 1 > 1, "the number of folds")
    indices("the held-out folds", held_out.fold, folds, rows)
    require(held_out.reported.any(), "a report on no rows")
    indices("the held-out labels", held_out.labels, classes, rows)
    shaped("the held-out scores", held_out.scores, rows, classes)
    within("the held-out scores", held_out.scores, 0, 1 + 1e-6)
    if held_out.served is not None:
        shaped(
            "the served scores", held_out.served, len(range(rows)[held_out.served_rows]), classes
        )
        within("the served scores", held_out.served, 0, 1 + 1e-6)
    for calibration in held_out.calibrations:
        _check_calibration(calibration, classes)
    for array in (held_out.groups, held_out.amounts, held_out.gap_rows):
        shaped("a held-out column", array, rows)
    require((held_out.amounts is None) == (model.schema.amount_column is None), "the amounts")
    for grouping in held_out.subgroups:
        indices("the held-out subgroups", grouping.codes, len(grouping.names), rows)
    finite("the method's own weights", held_out.native_weights, folds + 1, classes)
    finite("the prevalence", held_out.class_weights, classes, low=_TINY)
    shaped("the training rows' hashes", hashes := held_out.training_hashes, None)
    require(hashes is None or len(hashes), "a training table of no rows")
