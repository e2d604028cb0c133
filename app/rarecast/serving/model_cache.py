"""Loaded models, and which one each reference names. Finding a loaded one costs no I/O."""

import threading
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from time import monotonic

from sqlalchemy.orm import Session

from rarecast.auth.keys import Admin
from rarecast.history.binding import BoundHistory, bind
from rarecast.history.memory import memory_of
from rarecast.infra.db import Database, Window
from rarecast.infra.direct import Direct
from rarecast.infra.errors import ServiceError, log_unavailable
from rarecast.infra.settings import Settings
from rarecast.infra.storage import Storage
from rarecast.infra.tables import Json, Version
from rarecast.registry import log_settings, model_files, versions
from rarecast_models.features.history.packing import pack, unpack
from rarecast_models.features.history.recall import Recall
from rarecast_models.features.history.timelines import no_timelines
from rarecast_models.footprint import array_bytes
from rarecast_models.model import Model
from rarecast_models.reading.json_names import check_names

# What a model takes beyond its arrays, so that many tiny ones are bounded too.
OVERHEAD_BYTES = 100_000
# Revocations and promotions reach every process within two seconds.
REFRESH_SECONDS = 0.5
SEEN_BY_ALL_SECONDS = 2 * REFRESH_SECONDS


@dataclass(eq=False)
class LoadedModel:
    """`log` is the id of the model's decision log, while that is on.

    If any version of the model has history features, all of them have its `history`.
    """

    name: str
    version: int
    model: Model
    options: Json
    seconds_per_row: float
    size: int
    used_at: float
    log: int | None = None
    history: BoundHistory | None = None

    @property
    def recall(self) -> Recall | None:
        """What gives this version its history features, if it has any."""
        if self.model.features.history is None:
            return None
        if self.history is None:
            raise log_unavailable()
        return self.history.recall


class ModelCache:
    def __init__(self, db: Database, storage: Storage, direct: Direct, settings: Settings) -> None:
        self._db, self._storage, self._direct, self._settings = db, storage, direct, settings
        self._loaded: dict[str, LoadedModel] = {}
        self._by_reference: dict[str, LoadedModel] = {}
        # Held from reading an alias to recording it, so that an old reading never wins.
        self._lock = threading.Lock()
        self._loading: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def find(self, reference: str) -> LoadedModel | None:
        loaded = self._by_reference.get(reference)
        if loaded is not None:
            loaded.used_at = monotonic()
        return loaded

    def get(self, reference: str) -> LoadedModel:
        return self.find(reference) or self._follow(reference)

    def refresh(self, name: str | None = None) -> None:
        """Follow moved aliases, deleted versions and logs, of one model or of all.

        A reference keeps its old version until the new one is loaded and warm.
        """
        with self._lock:
            references = [r for r, s in self._by_reference.items() if name in (None, s.name)]
            if not self._loaded:
                return
            with self._db.begin() as session:
                current = versions.folders(session, {s.name for s in self._loaded.values()})
                self._follow_logs(session, self._loaded.values())
            moved = []
            for reference in references:
                folder = current.get(versions.parse_reference(reference))
                if folder is None:
                    del self._by_reference[reference]
                elif self._loaded.get(folder) is not self._by_reference[reference]:
                    moved.append(reference)
            for folder in self._loaded.keys() - current.values():
                del self._loaded[folder]
        self._follow_all(moved)

    def set_alias(self, caller: Admin, name: str, alias: str, number: int) -> None:
        """Promote or roll back. A version that cannot be loaded is refused."""
        with self._db.begin() as session:
            version = versions.resolve(session, versions.ModelRef(name, None, number))
        self.load(version)
        with self._db.begin() as session:
            versions.set_alias(session, caller.actor, name, alias, number)
        self.refresh(name)

    def current(self, name: str) -> LoadedModel:
        """Return a model's live version, or its newest if none is live."""
        with self._db.begin() as session:
            newest = versions.listing(session, name, Window(limit=1)).items[0].version
            number = versions.aliases(session, [name])[name].get(versions.LIVE, newest)
        return self.get(f"{name}:{number}")

    def _follow_logs(self, session: Session, models: Collection[LoadedModel]) -> None:
        logs = log_settings.enabled_logs(session, {loaded.name for loaded in models})
        for loaded in models:
            log = logs.get(loaded.name)
            memory, most = memory_of(log), self._settings.history_memory_bytes
            if memory != (loaded.history and loaded.history.memory):
                loaded.history = bind(self._direct, memory, loaded.model, most) if memory else None
            loaded.log = log.id if log else None

    def _follow_all(self, references: list[str]) -> None:
        """One damaged file must not hold up the other references."""
        failures = []
        for reference in references:
            try:
                self._follow(reference)
            except ServiceError as error:
                failures.append(error)
        if failures:
            raise failures[0]

    def _follow(self, text: str) -> LoadedModel:
        reference = versions.parse_reference(text)
        with self._db.begin() as session:
            version = versions.resolve(session, reference)
        while True:
            loaded = self.load(version)
            with self._lock:
                with self._db.begin() as session:
                    latest = versions.resolve(session, reference)
                    self._follow_logs(session, [loaded])
                if latest.folder == version.folder:
                    self._loaded[version.folder] = self._by_reference[text] = loaded
                    self._evict(loaded)
                    return loaded
            version = latest

    def load(self, version: Version) -> LoadedModel:
        with self._loading[version.folder]:
            loaded = self._loaded.get(version.folder)
            if loaded is None:
                loaded = _warmed(version, model_files.read_model(self._storage, version))
                with self._lock:
                    self._loaded[version.folder] = loaded
                    self._evict(loaded)
        self._loading.pop(version.folder, None)
        return loaded

    def _evict(self, needed: LoadedModel) -> None:
        total = sum(loaded.size for loaded in self._loaded.values())
        for folder, loaded in sorted(self._loaded.items(), key=lambda item: item[1].used_at):
            if total > self._settings.model_cache_bytes and loaded is not needed:
                total -= loaded.size
                del self._loaded[folder]
                self._by_reference = {
                    r: s for r, s in self._by_reference.items() if s is not loaded
                }


def _warmed(version: Version, model: Model) -> LoadedModel:
    """Score once, so that no client waits for kernels to load. A model that cannot is refused."""
    rows, bins = model.records.from_records([model.schema.example()] * 4), model.reference.bins
    check_names(b"{}")
    seconds = model.seconds_per_row(rows)
    bins.add(bins.empty(), *model.score(rows)[1:4])
    if model.features.history:
        unpack(pack(no_timelines(1, 0)), 4)
    size = array_bytes(model) + OVERHEAD_BYTES
    return LoadedModel(
        version.model, version.version, model, version.options, seconds, size, monotonic()
    )
