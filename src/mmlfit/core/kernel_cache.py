"""Compiled kernels on disk. An entry that is missing, damaged or out of date is compiled again."""

import hashlib
import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numba.core import caching, config
from numba.core.compiler import CompileResult
from numba.core.dispatcher import Dispatcher
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

from mmlfit.core.fingerprint import fingerprint

_NAME_DIGITS = 12  # Of a digest in a file's name: Windows allows only short paths.


class KernelCache(caching.NullCache):
    """Numba's files, a pair for each signature and processor, so that no two writers share one.

    The data carry a seal over the kernel's fingerprint and their own bytes. An index alone cannot
    vouch for them, since it is written first and the second write may fail.
    """

    def __init__(self, kernel: Dispatcher) -> None:
        self._kernel = kernel

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        for _, file, stamp in self._entries(sig, target_context.codegen()):
            with suppress(Exception):  # Unpickling a damaged file can raise anything.
                seal, data = file.load(sig)
                if seal == _seal(stamp, data):
                    return CompileResult._rebuild(target_context, *pickle.loads(data))
        return None

    def save_overload(self, sig: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # It holds addresses in this process.
            return
        data = dumps(result._reduce())
        for folder, file, stamp in self._entries(sig, result.codegen):
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                file.flush()
                file.save(sig, (_seal(stamp, data), data))
                return

    def _entries(self, sig: Any, codegen: Any) -> Iterator[tuple[Path, Any, str]]:
        function: Any = self._kernel.py_func
        source = Path(function.__code__.co_filename).absolute()
        try:
            stamp = fingerprint(self._kernel, sig, np.__version__)
        except OSError:  # No source shows that an entry is current.
            return
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        machine = codegen.magic_tuple(), sys.implementation.cache_tag, vars(config)["BOUNDSCHECK"]
        variant = fingerprint(sig, machine, cells)[:_NAME_DIGITS]
        name = f"{source.stem}.{function.__name__.strip('<>')}-{variant}"
        for folder in _folders(source.parent):
            yield folder, caching.IndexDataCacheFile(str(folder), name, stamp), stamp


def _folders(package: Path) -> list[Path]:
    """All are read, so a cache that was built into a read-only image still serves."""
    own = f"{package.name}_{fingerprint(str(package))[:_NAME_DIGITS]}"
    home = Path(user_cache_dir("numba", appauthor=False), own)  # It is relative if there is none.
    usual = [package / "__pycache__"] + [home] * home.is_absolute()
    if not vars(config)["CACHE_DIR"]:
        return usual
    chosen = Path(vars(config)["CACHE_DIR"], own)
    with suppress(OSError):
        chosen.mkdir(parents=True, exist_ok=True)
    return [chosen] if os.access(chosen, os.W_OK) else [chosen, *usual]


def _seal(stamp: str, data: bytes) -> bytes:
    return hashlib.sha256(stamp.encode() + data).digest()
