"""Every setting, read from RARECAST_* environment variables."""

from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path

from pydantic import Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from rarecast_models.reading.options import Limits

MIB = 2**20


def networks(text: str) -> list[IPv4Network | IPv6Network]:
    return [ip_network(part) for part in text.replace(",", " ").split() if part != "none"]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="RARECAST_", env_ignore_empty=True, hide_input_in_errors=True
    )

    data_dir: Path = Path("rarecast-data")
    database_url: SecretStr | None = None
    storage_url: str | None = None
    api_key: SecretStr | None = None

    max_file_bytes: int = Field(default=Limits.max_bytes, gt=0)
    max_json_bytes: int = Field(default=64 * MIB, gt=0)
    max_columns: int = Field(default=Limits.max_columns, gt=0)
    max_classes: int = Field(default=Limits.max_classes, gt=1)
    max_queued_jobs: int = Field(default=200, gt=0)
    max_large_requests: int = Field(default=8, gt=0)
    api_memory_bytes: int | None = Field(default=None, gt=0)
    read_timeout_seconds: float = Field(default=15, gt=0)
    trusted_proxies: str = "127.0.0.1,::1"
    model_cache_bytes: int = Field(default=1024 * MIB, gt=0)
    history_memory_bytes: int = Field(default=1024 * MIB, gt=0)
    outage_grace_seconds: float = Field(default=900, ge=2)
    drift_retention_days: int = Field(default=400, gt=0)

    jobs_at_once: int = Field(default=1, gt=0)
    training_threads: int | None = Field(default=None, gt=0)
    job_timeout_seconds: float = Field(default=6 * 3600, gt=0)
    job_memory_bytes: int | None = Field(default=None, gt=0)
    job_max_crashes: int = Field(default=5, gt=0)
    worker_timeout_seconds: float = Field(default=10, ge=2)

    @field_validator("api_key")
    @classmethod
    def _fits_in_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        text = key.get_secret_value().strip() if key else ""
        if not (text.isascii() and text.isprintable()):
            raise ValueError("the key must be printable ASCII, since it is sent in a header")
        return SecretStr(text) if text else None

    @field_validator("trusted_proxies")
    @classmethod
    def _are_networks(cls, text: str) -> str:
        networks(text)
        return text

    @property
    def limits(self) -> Limits:
        return Limits(self.max_file_bytes, self.max_columns, self.max_classes)

    @property
    def key_file(self) -> Path:
        return self.data_dir / "api-key"

    def make_data_dir(self) -> Path:
        """Only its owner may enter it: it holds the users' tables."""
        self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.data_dir.resolve()

    def saved_key(self) -> str | None:
        """Return the key that the first start made, if this is the server's own machine."""
        return self.key_file.read_text().strip() if self.key_file.exists() else None
