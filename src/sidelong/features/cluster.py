"""Running the per-image work on a Dask cluster whose workers share the images and the cache with us."""

import logging
import os
import pickle
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import cache as remembered
from functools import partial
from pathlib import Path
from typing import Any

from sidelong.cache import Cache
from sidelong.errors import InputError, require
from sidelong.features.described import Extractor
from sidelong.features.describer import Describer, Job, Request
from sidelong.features.workers import Workers
from sidelong.io.formats.decoding import on_disk
from sidelong.io.formats.file_sample import FileSample
from sidelong.io.sample import mask_files
from sidelong.progress import announce
from sidelong.version import VERSION

_CONNECT_SECONDS, _GLANCE_SECONDS = 15, 2
_WAIT_MINUTES = 10.0  # for a worker
_BATCH = 8  # images for each task, so that scheduling costs little beside them
_SETTINGS = {
    # By default a worker returns its memory, and fetches it anew, after each layer of the network.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    # By default the last thousand messages to each peer are kept, with all the data in them.
    "distributed.admin.low-level-log-length": 0,
}


class _DesertedError(Exception):
    """No fault of the input, so the work that it stops is kept, as after an interruption."""


@contextmanager
def open_extractor(
    asked: Request, processes: int | None = None, scheduler: str | None = None
) -> Iterator[Extractor]:
    """An extractor on threads, on local `processes` or at a `scheduler`. Its cache entries are spared."""
    cache = Cache.default()
    if Path(asked.backbone).is_dir():
        asked = replace(asked, backbone=str(Path(asked.backbone).absolute()))
    with cache.in_use():
        if not processes and not scheduler:
            yield Extractor(Describer.recall(cache, asked), cache)
            return
        distributed = require("distributed", '"dask[distributed]"', "--workers or --scheduler")
        with (
            _connected(distributed, processes, scheduler) as client,
            tempfile.NamedTemporaryFile(dir=cache.folder) as token,
        ):
            try:
                pool = _Pool(client, _Terms(VERSION, token.name))
                pool.wait_for(processes or 1)
                describer = pool.agree(asked)
                workers = Workers(pool, max(64, 4 * sum(client.nthreads().values())), _BATCH)
                yield Extractor(describer, cache, lambda: nullcontext(workers), is_cluster=True)
            except _DesertedError as error:
                raise InputError(
                    f"No worker has joined the cluster in {_wait_minutes():g} minutes. Start its workers, or "
                    "set SIDELONG_WAIT_MINUTES for a long queue; finished images are kept."
                ) from error
            except (
                distributed.KilledWorker,
                distributed.CancelledError,
                distributed.comm.CommClosedError,
            ) as error:
                raise InputError(
                    f"The cluster gave up ({type(error).__name__}). Check that its scheduler runs and that "
                    "its workers have enough memory, then run again; finished images are kept."
                ) from error


@contextmanager
def _connected(distributed: Any, processes: int | None, scheduler: str | None) -> Iterator[Any]:
    import dask.config

    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_SETTINGS))
        address = scheduler or stack.enter_context(
            distributed.LocalCluster(
                n_workers=processes,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                memory_limit=None,
                silence_logs=logging.CRITICAL,
            )
        )
        try:
            client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address}. Give --scheduler the address that it printed when "
                "it started, such as tcp://host:8786."
            ) from error
        yield stack.enter_context(client)


@dataclass(frozen=True)
class _Terms:
    """What a worker must meet before any task, whenever it joined."""

    version: str
    token: str  # a file in the cache
    describer: Describer | None = None  # once the workers have agreed on one


@dataclass
class _Pool:
    """Runs each task on a worker that meets the terms and sees its files. Others are left out."""

    client: Any
    terms: _Terms
    unfit: dict[str, str] = field(default_factory=dict)  # why, by a worker's address

    def submit(self, function: Callable[[Any], Any], item: Any, /) -> "_Task":
        return self._task(function, item, self.fit() if self.unfit else None)

    def fit(self) -> list[str]:
        present = list(self.client.nthreads())
        if present and all(worker in self.unfit for worker in present):
            raise InputError(f"The worker {present[0]} cannot be used. {self.unfit[present[0]]}")
        return [worker for worker in present if worker not in self.unfit]

    def wait_for(self, count: int) -> list[str]:
        """The fit workers, once there are so many."""
        minutes, began = _wait_minutes(), time.monotonic()
        if len(self.fit()) < count:
            announce("Waiting for a worker")
        while len(workers := self.fit()) < count:
            if time.monotonic() - began > 60 * minutes:
                raise _DesertedError
            time.sleep(0.1)
        return workers

    def agree(self, asked: Request) -> Describer:
        """A device and a precision that all the workers have. Unlike arithmetic could mark a class."""
        tasks = [self._task(_offer, asked, [worker]) for worker in self.wait_for(1)]
        offers: list[tuple[Describer, list[str]]] = [task.result() for task in tasks]
        first, precisions = offers[0]
        if any(other.device != first.device for other, _ in offers):
            announce("Not every worker has the same kind of device, so all use their processors.")
            return self.agree(replace(asked, device="cpu"))
        shared = [each for each in precisions if all(each in own for _, own in offers)]
        agreed = replace(first, precision=asked.precision(shared))
        self.terms = replace(self.terms, describer=agreed)
        return agreed

    def _task(self, function: Callable[[Any], Any], item: Any, workers: list[str] | None) -> "_Task":
        paths = {str(own) for path in _files_in(item) if os.access(own := on_disk(path.absolute()), os.R_OK)}
        work = _dumps((partial(_objection, self.terms, sorted(paths)), partial(function, item)))
        return _Task(self, work, workers)


class _Task:
    def __init__(self, pool: _Pool, work: bytes, workers: list[str] | None) -> None:
        self._pool, self._work = pool, work
        self._send(workers)

    def cancel(self) -> None:
        self._future.cancel()

    def result(self) -> Any:
        while True:
            try:
                worker, objection, value = self._future.result(_GLANCE_SECONDS)
            except TimeoutError:
                if self._future.status == "error":  # the task's own
                    raise
                present = self._pool.wait_for(1)
                if self._workers and not set(self._workers) & set(present):  # those that it awaits have gone
                    self.cancel()
                    self._send(present)
                continue
            if not objection:
                return value
            is_news = worker not in self._pool.unfit
            self._pool.unfit[worker] = objection
            self._send(self._pool.wait_for(1))
            if is_news:
                announce(f"The worker {worker} is left out. {objection}")

    def _send(self, workers: list[str] | None) -> None:
        # The scheduler unpickles each task. A local function and plain bytes need no sidelong there.
        def sidelong(work: bytes) -> tuple[str, str, Any]:
            from distributed import get_worker

            try:
                check, task = pickle.loads(work)
                objection = check()
            except (ImportError, AttributeError) as error:
                objection = f"It lacks a library ({error}). Install this version of sidelong on every worker."
            return get_worker().address, objection, None if objection else task()

        self._workers = workers
        self._future = self._pool.client.submit(sidelong, self._work, workers=workers or None, pure=False)


def _dumps(value: object) -> bytes:
    import cloudpickle

    return cloudpickle.dumps(value)


def _files_in(item: object) -> Iterator[Path]:
    """The images, masks and output folders that a task is given."""
    if isinstance(item, Job):
        yield from (item.sample.path, *mask_files(item.lesion))
    elif isinstance(item, FileSample):
        yield item.path
    elif isinstance(item, Path):
        yield item
    elif isinstance(item, list | tuple):
        for each in item:
            yield from _files_in(each)


def _offer(asked: Request) -> tuple[Describer, list[str]]:
    describer = Describer.create(asked)
    return describer, describer.network().precisions


def _objection(terms: _Terms, paths: list[str]) -> str:
    """Why this worker cannot do a task. Left to try, it would skip an image that it cannot see as missing."""
    if unseen := next((path for path in paths if not os.access(path, os.R_OK)), None):
        return f"It cannot see {unseen}. Mount the images and --out at the same paths on every worker."
    return _objection_to(terms)


@remembered
def _objection_to(terms: _Terms) -> str:
    if terms.version != VERSION:
        return f"It has sidelong {VERSION}. Install {terms.version} on every worker."
    if not Path(terms.token).exists():
        return (
            f"It cannot see the feature cache {Path(terms.token).parent}. "
            "Point SIDELONG_CACHE at a disk that the workers share with this machine."
        )
    if describer := terms.describer:
        from sidelong.features.network.devices import pick_device

        try:
            pick_device(describer.device)
            if describer.precision not in describer.network().precisions:
                return f"It cannot compute in {describer.precision}, as the others do."
        except InputError as error:
            return str(error)
    return ""


def _wait_minutes() -> float:
    text = os.environ.get("SIDELONG_WAIT_MINUTES") or _WAIT_MINUTES
    with suppress(ValueError):
        return float(text)
    raise InputError(f"SIDELONG_WAIT_MINUTES is {text!r}. Set it to a number of minutes.")
