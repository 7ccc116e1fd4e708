"""How compiled kernels are cached. This extends Numba's private parts, so pyproject.toml bounds its version."""

import fcntl
import hashlib
import logging
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from numba.core import caching
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys

log = logging.getLogger(__name__)

_IMPORT = re.compile(rb"^from ([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)
_REMINDER_SECONDS = 5


@dataclass
class Progress:
    """Tells the user why a first run is slow."""

    on_empty_cache: Callable[[], None] | None = None
    """Called if the very first kernel that this process needs is not in the cache."""
    needed: int = 0
    told_at: float | None = None

    def note(self, is_cached: bool) -> None:
        self.needed += 1
        if self.needed == 1 and not is_cached:
            log.info("compiling for this machine, which takes some seconds and is done only once")
            self.told_at = time.monotonic()
            if self.on_empty_cache:
                self.on_empty_cache()
        elif not is_cached:
            self.remind()

    def remind(self) -> None:
        if self.told_at and time.monotonic() - self.told_at >= _REMINDER_SECONDS:
            log.info("still compiling; %d kernels are ready", self.needed)
            self.told_at = time.monotonic()


PROGRESS = Progress()


@cache
def _source_and_imports(module: str) -> tuple[bytes, list[str]]:
    """The digest of a module's source, and the names that it imports from its own package and from this one."""
    package, *inner = module.split(".")
    path = Path(next(iter(getattr(sys.modules.get(package), "__path__", [])), package), *inner)
    file = next((each for each in (path / "__init__.py", path.with_suffix(".py")) if each.is_file()), None)
    source, imported = file.read_bytes() if file else b"", []
    for origin, names in _IMPORT.findall(source):
        if origin.decode().partition(".")[0] in (package, __package__):
            imported += [origin, *(origin + b"." + name for name in re.findall(rb"\b[a-z_]+\b", names))]
    return hashlib.sha256(source).digest(), [name.decode() for name in imported]


@cache
def _stamp(module: str) -> bytes:
    reached = [module]
    for each in reached:
        reached += [name for name in dict.fromkeys(_source_and_imports(each)[1]) if name not in reached]
    return hashlib.sha256(b"".join(_source_and_imports(each)[0] for each in reached)).digest()


class _StampedWithImports:
    """Numba looks only at a kernel's own file, and would keep machine code with a step or constant that has changed."""

    def __init__(self, function: Any, file: str) -> None:
        super().__init__(function, file)  # type: ignore[call-arg]
        self._module = function.__module__

    def get_source_stamp(self) -> tuple[object, bytes]:
        return super().get_source_stamp(), _stamp(self._module)  # type: ignore[misc]


class _CacheFiles(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = [
        type(locator.__name__, (_StampedWithImports, locator), {})
        for locator in caching.CompileResultCacheImpl._locator_classes
    ]


class _KernelCache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _CacheFiles

    def load_overload(self, signature: Any, target: Any) -> Any:
        """Numba would first import all that it can compile, which machine code from the cache does not need."""
        rtsys.initialize(target)
        compiled = None
        with self._guard_against_spurious_io_errors():
            compiled = self._load_overload(signature, target)
        PROGRESS.note(is_cached=compiled is not None)
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except OSError as error:
            log.warning("cannot keep a compiled kernel in %s: %s", self.cache_path, error.strerror)


def cache_on_disk(dispatcher: Any) -> Any:
    """Processes that need the same kernel take turns, so that one compiles it and the others load it."""
    dispatcher._cache, compile_alone = _KernelCache(dispatcher.py_func), dispatcher.compile

    def compile_in_turn(signature: Any) -> Any:
        lock = Path(dispatcher._cache.cache_path, f"{dispatcher.__module__}.{dispatcher.__name__}.lock")
        with global_compiler_lock, _holding(lock):
            return compile_alone(signature)

    dispatcher.compile = compile_in_turn
    return dispatcher


@contextmanager
def _holding(lock: Path) -> Iterator[None]:
    try:
        file = lock.open("ab")
    except OSError:  # another user's, or the disk is full; the worst that follows is compiling twice
        yield
        return
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            fcntl.flock(file, fcntl.LOCK_EX)
            PROGRESS.remind()
        yield
