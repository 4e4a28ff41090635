"""Running the per-image work on a Dask cluster whose workers share the images and the cache with us."""

import logging
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from sidelong.cache import Cache
from sidelong.errors import InputError, require
from sidelong.features.described import Extractor
from sidelong.features.describer import Describer, Request
from sidelong.features.workers import Workers
from sidelong.progress import announce
from sidelong.version import VERSION

_CONNECT_SECONDS = 15
_CHECKED = 20  # files, by each worker
_BATCH = 8  # images for each task, so that scheduling costs little beside them


@contextmanager
def open_extractor(
    asked: Request, processes: int | None = None, scheduler: str | None = None, files: Sequence[Path] = ()
) -> Iterator[Extractor]:
    """An extractor on threads, on local `processes` or at a `scheduler`. Its cache entries are spared.

    Each worker must be able to see `files`.
    """
    cache = Cache.default()
    if Path(asked.backbone).is_dir():
        asked = replace(asked, backbone=str(Path(asked.backbone).absolute()))
    with cache.in_use():
        if not processes and not scheduler:
            yield Extractor(Describer.recall(cache, asked), cache)
            return
        distributed = require("distributed", '"dask[distributed]"', "--workers or --scheduler")
        with _connected(distributed, processes, scheduler) as client:
            describer = _agreed(client, cache, files, partial(Describer.create, asked))
            ahead = max(64, 4 * sum(client.nthreads().values()))
            workers = Workers(client.get_executor(pure=False), ahead, _BATCH)
            try:
                yield Extractor(describer, cache, lambda: nullcontext(workers), is_cluster=True)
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
        # Dask's default makes a worker return its memory, and fetch it anew, after each layer.
        stack.enter_context(
            dask.config.set({"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None})
        )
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
        stack.enter_context(client)
        announce("Waiting for a worker")
        client.wait_for_workers(processes or 1)
        yield client


def _agreed(client: Any, cache: Cache, files: Sequence[Path], create: Callable[[], Describer]) -> Describer:
    """One worker's describer, which all are held to: unlike arithmetic could mark a class.

    All that have joined are checked, and load the network at the same time.
    """
    seen = [str(path.absolute()) for path in files[:: len(files) // _CHECKED + 1] if path.exists()]
    with tempfile.NamedTemporaryFile(dir=cache.folder) as token:
        submit = partial(client.submit, _prepare, VERSION, token.name, seen, create, pure=False)
        ready = {worker: submit(workers=[worker], allow_other_workers=True) for worker in client.nthreads()}
        describers = []
        for worker, future in (ready or {"that came": submit()}).items():
            try:
                describers.append(future.result())
            except ImportError as error:
                why = f"It lacks a library ({error}). Install sidelong on every worker."
                raise InputError(f"The worker {worker} cannot be used. {why}") from error
            except InputError as error:
                raise InputError(f"The worker {worker} cannot be used. {error}") from error
        return describers[0]


def _prepare(version: str, token: str, files: list[str], create: Callable[[], Describer]) -> Describer:
    if version != VERSION:
        raise InputError(f"It has sidelong {VERSION}. Install {version} on every worker.")
    if not Path(token).exists():
        raise InputError(
            f"It cannot see the feature cache {Path(token).parent}. "
            "Point SIDELONG_CACHE at a disk that the workers share with this machine."
        )
    for file in files:
        if not os.access(file, os.R_OK):
            raise InputError(
                f"It cannot see the image {file}. Mount the images at the same path on every worker."
            )
    return create()
