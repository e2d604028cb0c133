"""Loaded models, and which one each reference names. Finding a loaded one costs no I/O."""

import threading
from collections import defaultdict
from dataclasses import dataclass
from time import monotonic

from rarecast import model_files, registry
from rarecast.db import Database
from rarecast.errors import ServiceError
from rarecast.storage import Storage
from rarecast.tables import Version
from rarecast_models.footprint import array_bytes
from rarecast_models.model import Model

# What a model takes beyond its arrays, so that many tiny ones are bounded too.
OVERHEAD_BYTES = 100_000


@dataclass(eq=False)
class Served:
    name: str
    version: int
    model: Model
    seconds_per_row: float
    size: int
    used_at: float


class ModelCache:
    def __init__(self, db: Database, storage: Storage, max_bytes: int) -> None:
        self._db, self._storage, self._max_bytes = db, storage, max_bytes
        self._loaded: dict[str, Served] = {}
        self._by_reference: dict[str, Served] = {}
        # Held from reading an alias to recording it, so that an old reading never wins.
        self._pointing = threading.Lock()
        self._loading: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def find(self, reference: str) -> Served | None:
        served = self._by_reference.get(reference)
        if served is not None:
            served.used_at = monotonic()
        return served

    def get(self, reference: str) -> Served:
        return self.find(reference) or self._follow(reference)

    def refresh(self, name: str | None = None) -> None:
        """Follow moved aliases and drop deleted versions, of one model or of all.

        A reference keeps its old version until the new one is loaded and warm.
        """
        with self._pointing:
            references = [r for r, s in self._by_reference.items() if name in (None, s.name)]
            if not self._loaded:
                return
            with self._db.begin() as session:
                current = registry.folders(session, {s.name for s in self._loaded.values()})
            moved = []
            for reference in references:
                folder = current.get(registry.parse_reference(reference))
                if folder is None:
                    del self._by_reference[reference]
                elif self._loaded.get(folder) is not self._by_reference[reference]:
                    moved.append(reference)
            for folder in self._loaded.keys() - current.values():
                del self._loaded[folder]
        self._follow_all(moved)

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

    def _follow(self, text: str) -> Served:
        reference = registry.parse_reference(text)
        with self._db.begin() as session:
            version = registry.resolve(session, reference)
        while True:
            served = self.load(version)
            with self._pointing:
                with self._db.begin() as session:
                    latest = registry.resolve(session, reference)
                if latest.folder == version.folder:
                    self._loaded[version.folder] = self._by_reference[text] = served
                    self._evict(served)
                    return served
            version = latest

    def load(self, version: Version) -> Served:
        with self._loading[version.folder]:
            served = self._loaded.get(version.folder)
            if served is None:
                served = _warmed(version, model_files.read_model(self._storage, version))
                with self._pointing:
                    self._loaded[version.folder] = served
                    self._evict(served)
        self._loading.pop(version.folder, None)
        return served

    def _evict(self, needed: Served) -> None:
        total = sum(served.size for served in self._loaded.values())
        for folder, served in sorted(self._loaded.items(), key=lambda item: item[1].used_at):
            if total > self._max_bytes and served is not needed:
                total -= served.size
                del self._loaded[folder]
                self._by_reference = {
                    r: s for r, s in self._by_reference.items() if s is not served
                }


def _warmed(version: Version, model: Model) -> Served:
    """Score once, so that no client waits for kernels to load. A model that cannot is refused."""
    matrix = model.encoder.encode_records([model.encoder.example()] * 4).matrix
    seconds, bins = model.seconds_per_row(matrix), model.reference.bins
    decided, probabilities = model.score(matrix)
    bins.add(bins.empty(), matrix, probabilities, decided)
    size = array_bytes(model) + OVERHEAD_BYTES
    return Served(version.model, version.version, model, seconds, size, monotonic())
