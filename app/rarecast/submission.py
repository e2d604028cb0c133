"""Taking in a table and a request to train on it. Whatever can be refused is refused here."""

import hashlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import BinaryIO

import sqlalchemy as sa
from pydantic import BaseModel

from rarecast import datasets, jobs, loose_files
from rarecast.errors import ServiceError
from rarecast.job_request import JobRequest
from rarecast.keys import Caller
from rarecast.service import Service
from rarecast.storage import file_sha256
from rarecast.tables import Dataset, Job, Json
from rarecast_models.request import TrainOptions, choose, parse, prepare
from rarecast_models.tabular.options import TableOptions
from rarecast_models.tabular.profile import Profile
from rarecast_models.tabular.table import read_table


@dataclass(frozen=True)
class Upload:
    file: BinaryIO
    filename: str


Source = Upload | Dataset


def pick_source(service: Service, upload: Upload | None, dataset_id: str | None) -> Source:
    if upload and not dataset_id:
        return upload
    if dataset_id and not upload:
        with service.db.begin() as session:
            return datasets.get(session, dataset_id)
    detail = "Send either a table (-F file=@table.csv) or the id of a data set (-F dataset=ID)."
    raise ServiceError(422, "file_or_dataset", detail)


def open_source(service: Service, source: Source) -> AbstractContextManager[BinaryIO]:
    if isinstance(source, Upload):
        return nullcontext(source.file)
    return datasets.open_file(service.storage, source)


def inherit(source: Source, target: str | None, options: Json) -> tuple[str | None, Json]:
    """What was said when a data set was uploaded holds until it is said otherwise."""
    if isinstance(source, Upload):
        return target, options
    return target or source.profile["target"], source.options | options


def add_dataset(
    service: Service, caller: Caller, upload: Upload, target: str | None, options: Json
) -> Dataset:
    profile = _read(service, upload, target, parse(TrainOptions, options, "options"), False)
    with _stored(service, upload, options, profile) as dataset, service.db.begin() as session:
        datasets.add(session, caller.actor, dataset)
    return dataset


def submit(
    service: Service, caller: Caller, source: Source, request: JobRequest, retry_key: str | None
) -> Job:
    """Queue a job, or return the one that an earlier try with this `retry_key` queued."""
    if request.promote:
        caller.require("admin")
    options = parse(TrainOptions, request.options, "options")
    for entry in request.methods:
        choose(entry.method, entry.parameters, options.goal)
    job = _new_job(caller, source, request, retry_key)
    if earlier := _earlier(service, job):
        return earlier
    with service.db.begin() as session:
        jobs.check_room(session, service.settings.max_queued_jobs)
    profile = _read(service, source, request.target, options, True)
    try:
        _enqueue(service, caller, source, job, request, profile)
    except sa.exc.IntegrityError:
        # Two tries at once: the other one won.
        if earlier := _earlier(service, job):
            return earlier
        raise
    return job


def _read(
    service: Service, source: Source, target: str | None, options: TrainOptions, to_train: bool
) -> Profile:
    with open_source(service, source) as file:
        table = read_table(file, target, options, service.settings.limits)
    if to_train:
        prepare(table.training_data(), options)
    return table.profile


def _new_job(caller: Caller, source: Source, request: JobRequest, retry_key: str | None) -> Job:
    job = Job(
        kind="train" if request.model else "compare",
        model=request.model,
        method=request.methods[0].method if request.model else None,
        request=request.model_dump(mode="json"),
        actor=caller.actor,
    )
    if retry_key:
        data = file_sha256(source.file) if isinstance(source, Upload) else source.id
        job.idempotency_key = _digest(caller.key_id, retry_key)
        job.fingerprint = _digest(data, request)
    return job


def _digest(prefix: str, content: str | BaseModel) -> str:
    text = content if isinstance(content, str) else content.model_dump_json()
    return hashlib.sha256(f"{prefix} {text}".encode()).hexdigest()


def _earlier(service: Service, job: Job) -> Job | None:
    if job.idempotency_key is None or job.fingerprint is None:
        return None
    with service.db.begin() as session:
        return jobs.find_retried(session, job.idempotency_key, job.fingerprint)


def _enqueue(
    service: Service,
    caller: Caller,
    source: Source,
    job: Job,
    request: JobRequest,
    profile: Profile,
) -> None:
    """An uploaded table becomes a data set only together with its job."""
    reading = {k: v for k, v in request.options.items() if k in TableOptions.model_fields}
    is_new = isinstance(source, Upload)
    stored = (
        _stored(service, source, reading, profile)
        if isinstance(source, Upload)
        else nullcontext(source)
    )
    queue = service.queue
    with stored as dataset, service.db.begin() as session:
        if is_new:
            datasets.add(session, caller.actor, dataset)
            session.flush()
        job.dataset = dataset.id
        jobs.submit(session, queue, job)


@contextmanager
def _stored(service: Service, upload: Upload, options: Json, profile: Profile) -> Iterator[Dataset]:
    with loose_files.new_folder(service.db, service.storage, datasets.KIND) as folder:
        yield datasets.write(
            service.storage, folder, upload.file, upload.filename, options, profile
        )
