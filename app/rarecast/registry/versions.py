"""Model names, their versions and their aliases."""

import re
from dataclasses import asdict, dataclass

import sqlalchemy as sa
from sqlalchemy.orm import Session, undefer

from rarecast.auth import audit
from rarecast.infra import loose_files
from rarecast.infra.db import Page, Window, changed, insert, lock, page
from rarecast.infra.errors import ServiceError, not_found
from rarecast.infra.tables import Alias, ModelName, Version
from rarecast.registry.model_files import FittedColumns
from rarecast_models.cells.text import fold, shown
from rarecast_models.errors import Notice

LIVE = "live"
NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}"
_REFERENCE = re.compile(rf"({NAME})(?:@({NAME})|:([0-9]{{1,9}}))?")


@dataclass(frozen=True)
class ModelRef:
    """Has an alias or a version number."""

    name: str
    alias: str | None
    version: int | None


def check_name(name: str, kind: str = "model name") -> str:
    if not re.fullmatch(NAME, name):
        detail = (
            f"{name[:80]!r} cannot be a {kind}. Use up to 64 letters (a-z), digits, dots, hyphens "
            "and underscores, starting with a letter or digit."
        )
        raise ServiceError(422, "invalid_name", detail)
    return name


def parse_reference(text: str) -> ModelRef:
    if match := _REFERENCE.fullmatch(text):
        name, alias, number = match.groups()
        return ModelRef(name, None, int(number)) if number else ModelRef(name, alias or LIVE, None)
    detail = (
        f"{text[:80]!r} is not a model reference. Write ?model=NAME, NAME@ALIAS or NAME:VERSION."
    )
    raise ServiceError(422, "invalid_reference", detail)


def resolve(session: Session, reference: ModelRef, with_report: bool = False) -> Version:
    query = sa.select(Version).where(Version.model == reference.name)
    if reference.alias:
        query = query.join(Alias).where(Alias.name == reference.alias)
    else:
        query = query.where(Version.version == reference.version)
    found = session.scalar(query.options(undefer(Version.report)) if with_report else query)
    if found is not None:
        return found
    require_model(session, reference.name)
    remedy = f"GET /models/{reference.name} lists its versions and aliases."
    if reference.alias:
        raise not_found("alias", f"{reference.name}@{reference.alias}", remedy)
    raise not_found("version", f"{reference.name}:{reference.version}", remedy)


def get(session: Session, name: str, number: int) -> Version:
    return resolve(session, ModelRef(name, None, number), with_report=True)


def require_model(session: Session, name: str) -> None:
    if not session.scalar(sa.select(sa.exists().where(Version.model == name))):
        remedy = "GET /models lists them; a new one appears when its job has succeeded."
        raise not_found("model", name, remedy)


def latest_of_each_model(session: Session, window: Window) -> Page[Version]:
    newest = sa.select(Version.model, sa.func.max(Version.version)).group_by(Version.model)
    query = sa.select(Version).where(sa.tuple_(Version.model, Version.version).in_(newest))
    return page(session, query.order_by(Version.model), window)


def all_versions(session: Session) -> set[tuple[str, int]]:
    found = session.execute(sa.select(Version.model, Version.version))
    return {(name, number) for name, number in found}


def listing(session: Session, name: str, window: Window) -> Page[Version]:
    require_model(session, name)
    query = sa.select(Version).where(Version.model == name).order_by(Version.version.desc())
    return page(session, query, window)


def aliases(session: Session, models: list[str]) -> dict[str, dict[str, int]]:
    found: dict[str, dict[str, int]] = {name: {} for name in models}
    for alias in session.scalars(
        sa.select(Alias).where(Alias.model.in_(models)).order_by(Alias.name)
    ):
        found[alias.model][alias.name] = alias.version
    return found


def lock_name(session: Session, name: str) -> None:
    """Every change to a model's versions or aliases takes this lock first."""
    session.execute(insert(session, ModelName).values(name=name).on_conflict_do_nothing())
    lock(session, ModelName.name, name)


def add_version(
    session: Session, actor: str, name: str, columns: FittedColumns, job: str | None, promote: bool
) -> Version:
    lock_name(session, name)
    counter = session.get_one(ModelName, name, populate_existing=True)
    counter.last_version += 1
    loose_files.keep(session, columns["folder"])
    version = Version(model=name, version=counter.last_version, job=job, **columns)
    if message := other_target(session, name, version.rule["target"]):
        notice = asdict(Notice("other_target", message))
        version.report = version.report | {"warnings": [notice, *version.report["warnings"]]}
    session.add(version)
    session.flush()
    audit.record(session, actor, "version.create", version.label, dataset=version.dataset, job=job)
    if promote or session.get(Alias, (name, LIVE)) is None:
        set_alias(session, actor, name, LIVE, version.version)
    return version


def other_target(session: Session, name: str, target: str) -> str | None:
    """Say so if a model's live version predicts another column, which is rarely meant."""
    live = sa.select(Version.rule).join(Alias).where(Alias.model == name, Alias.name == LIVE)
    rule = session.scalar(live)
    if rule is None or fold(rule["target"]) == fold(target):
        return None
    return (
        f"This predicts {shown(target)}, but the live version of {name} was made to predict "
        f"{shown(rule['target'])}. Its clients may not expect that."
    )


def set_alias(session: Session, actor: str, name: str, alias: str, number: int) -> None:
    lock(session, ModelName.name, name)
    resolve(session, ModelRef(name, None, number))
    current = session.get(Alias, (name, check_name(alias, "alias")))
    previous = current.version if current else None
    session.merge(Alias(model=name, name=alias, version=number))
    audit.record(session, actor, "alias.set", f"{name}@{alias}", version=number, previous=previous)


def remove_alias(session: Session, actor: str, name: str, alias: str) -> None:
    if not changed(session, sa.delete(Alias).where(Alias.model == name, Alias.name == alias)):
        raise not_found("alias", f"{name}@{alias}", f"GET /models/{name} lists its aliases.")
    audit.record(session, actor, "alias.delete", f"{name}@{alias}")


def folders(session: Session, models: set[str]) -> dict[ModelRef, str]:
    """Return the folder that each reference to these models names now."""
    query = sa.select(Version.model, Version.version, Version.folder, Alias.name).outerjoin(Alias)
    found = {}
    for name, number, folder, alias in session.execute(query.where(Version.model.in_(models))):
        found[ModelRef(name, None, number)] = folder
        if alias:
            found[ModelRef(name, alias, None)] = folder
    return found
