"""The feature cache: a file for each image, named after its content, written whole or not at all."""

import hashlib
import os
import shutil
import time
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
import platformdirs
import safetensors.numpy
from filelock import FileLock, Timeout

from sidelong.errors import InputError

T = TypeVar("T")

_DEFAULT_LIMIT_GB = 30.0
_UNKEPT_SECONDS = 2.0  # of a long step's work may be lost
_CLOCK_SLACK = 2.0  # seconds; file systems round the time of last use


@dataclass(frozen=True)
class Cache:
    """Several runs may use one cache at once. A damaged entry reads as a missing one."""

    folder: Path

    @classmethod
    def default(cls) -> "Cache":
        folder = os.environ.get("SIDELONG_CACHE") or platformdirs.user_cache_path("sidelong", appauthor=False)
        return cls(Path(folder).expanduser().absolute())

    def get(self, key: str) -> dict[str, np.ndarray] | None:
        path = self._path(key)
        try:
            content = path.read_bytes()
        except OSError:
            return None
        if content[-4:] != _checksum(key, content[:-4]):
            return None
        with suppress(OSError):  # the entry may belong to another user
            os.utime(path)
        return safetensors.numpy.load(content[:-4])

    def put(self, key: str, arrays: dict[str, np.ndarray]) -> None:
        path, content = self._path(key), safetensors.numpy.save(arrays)
        partial = path.with_name(f"{uuid.uuid4().hex}.tiles")
        with self._writing():
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                partial.write_bytes(content + _checksum(key, content))
                partial.replace(path)
            except PermissionError:  # on Windows, while another run reads the same entry
                if not (partial.exists() and path.exists()):
                    raise
            finally:
                partial.unlink(missing_ok=True)

    def recalled(self, kind: type[T], about: object, make: Callable[[], T]) -> T:
        """What `make` gave when this very copy of sidelong was last asked `about` the same.

        Both may hold arrays, within plain data and dataclasses.
        """
        key = digest_of((_code_stamp(), about))
        if (entry := self.get(key)) is None:
            entry = self._kept(key, make())
        return _decoded(entry, kind)

    def resumed(
        self, about: object, kind: type[T], step: object, rest: Callable[[int], Iterable[T]]
    ) -> Iterator[T]:
        """The items of `rest(0)`. They are kept as they come, and `rest` is told how many a stopped run made.

        `about` and `step` together are all that they depend on.
        """
        stem, done = digest_of((_code_stamp(), about, step)), 0
        while (entry := self.get(digest_of((stem, done)))) is not None:
            kept = _decoded(entry, list[kind])  # type: ignore[valid-type]
            done += len(kept)
            yield from kept
        part, began = [], time.monotonic()
        for item in rest(done):
            part.append(msgspec.Raw(_encoded(item)))
            if time.monotonic() - began >= _UNKEPT_SECONDS:
                self._kept(digest_of((stem, done)), part)
                done, part, began = done + len(part), [], time.monotonic()
            yield item
        if part:
            self._kept(digest_of((stem, done)), part)

    def _kept(self, key: str, value: object) -> dict[str, np.ndarray]:
        entry = {"record": np.frombuffer(_encoded(value), np.uint8)}
        with suppress(InputError):  # it only saves time
            self.put(key, entry)
        return entry

    def remove(self, key: str) -> None:
        with suppress(OSError):
            self._path(key).unlink()

    def size(self) -> int:
        return sum(size for _, size, _ in self._entries())

    def check_room(self, needed: int) -> None:
        """Refuse a run whose features cannot fit, even if all that is cached already belongs to it."""
        with self._writing():
            self.folder.mkdir(parents=True, exist_ok=True)
            free = shutil.disk_usage(self.folder).free
        if needed > free and needed > free + self.size():
            raise InputError(
                f"The features need about {needed / 1e9:.1f} GB, but {self.folder} has {free / 1e9:.1f} GB "
                "free. Free some space, or point SIDELONG_CACHE at a larger disk."
            )

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Protect whatever is read or written meanwhile from `trim`, then trim the rest to the size limit."""
        limit = _limit()
        lease = self.folder / "leases" / f"{time.time():.0f}-{uuid.uuid4().hex}.lease"
        lock = FileLock(lease)
        with self._writing():
            lease.parent.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        try:
            yield
            self.trim(limit)
        finally:
            lock.release()
            lease.unlink(missing_ok=True)

    def trim(self, limit: float) -> None:
        """Delete the stalest entries until `limit` bytes remain, sparing those of running audits."""
        spared_since = min(self._running_since(), default=float("inf")) - _CLOCK_SLACK
        excess = self.size() - limit
        for used, size, path in sorted(self._entries()) if excess > 0 else ():
            if excess <= 0 or used >= spared_since:
                break
            with suppress(OSError):
                Path(path).unlink()
            excess -= size

    def _running_since(self) -> Iterator[float]:
        for lease in self.folder.glob("leases/*-*.lease"):
            try:
                with FileLock(lease, timeout=0):
                    pass
                lease.unlink(missing_ok=True)  # its run was killed
            except (Timeout, OSError):
                yield float(lease.name.partition("-")[0])

    def _entries(self) -> Iterator[tuple[float, int, str]]:
        for folder in self.folder.glob("features/??/"):
            for entry in os.scandir(folder):
                with suppress(FileNotFoundError):
                    if entry.name.endswith(".tiles"):
                        status = entry.stat()
                        yield status.st_mtime, status.st_size, entry.path

    def _path(self, key: str) -> Path:
        return self.folder / "features" / key[:2] / f"{key}.tiles"

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(
                f"Could not write to the feature cache {self.folder}: {error.strerror or error}. Free some "
                "space or point SIDELONG_CACHE elsewhere, then run again; finished images are kept."
            ) from error


def digest_of(data: object) -> str:
    return hashlib.sha256(_encoded(data)).hexdigest()[:40]


def _encoded(data: object) -> bytes:
    return msgspec.msgpack.encode(data, enc_hook=_packed)


def _decoded(entry: dict[str, np.ndarray], kind: type[T]) -> T:
    return msgspec.msgpack.decode(entry["record"].data, type=kind, dec_hook=_unpacked)


def _packed(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.tobytes()
    return os.fsencode(value) if isinstance(value, Path) else value.item()


def _unpacked(_: type, packed: Any) -> np.ndarray:
    dtype, shape, content = packed
    return np.frombuffer(content, dtype).reshape(shape).copy()


@cache
def _code_stamp() -> str:
    files = (path.stat() for path in sorted(Path(__file__).parent.rglob("*.py")))
    return digest_of([np.__version__, *((each.st_size, each.st_mtime_ns) for each in files)])


def _checksum(key: str, content: bytes) -> bytes:
    return zlib.crc32(content, zlib.crc32(key.encode())).to_bytes(4, "little")


def _limit() -> float:
    text = os.environ.get("SIDELONG_CACHE_GB") or _DEFAULT_LIMIT_GB
    try:
        return float(text) * 1e9
    except ValueError:
        raise InputError(f"SIDELONG_CACHE_GB is {text!r}. Set it to a number of gigabytes.") from None
