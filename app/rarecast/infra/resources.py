"""What every process of the service works with."""

from rarecast.infra.db import Database
from rarecast.infra.settings import Settings
from rarecast.infra.storage import Storage


class Resources:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.db, self.storage = settings, Database(settings), Storage(settings)
