"""Our changes to how Numba compiles and caches. They use its private parts, so pyproject.toml bounds its version."""

import fcntl
import hashlib
import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from numba.core import caching
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock

log = logging.getLogger(__name__)

_IMPORT = re.compile(rb"^from ([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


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
        for locator in (caching.UserProvidedCacheLocator, caching.InTreeCacheLocator, caching.UserWideCacheLocator)
    ]


class _KernelCache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _CacheFiles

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
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


class _InlinedLibrary(JITCodeLibrary):  # type: ignore[misc]
    """It is optimised and turned into machine code only inside its callers, which saves a fifth of compiling."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        for shared, own in zip(self._shared_module.functions, self._final_module.functions, strict=True):
            if not own.is_declaration:
                if own.linkage.name == "external":
                    shared.linkage = "linkonce_odr"
                own.linkage = "available_externally"


class StepCompiler(Compiler):  # type: ignore[misc]
    """Compiles a function that only other compiled functions call."""

    def __init__(self, typing: Any, target: Any, _library: Any, *others: Any) -> None:
        super().__init__(typing, target, _InlinedLibrary(target.codegen(), "step"), *others)
