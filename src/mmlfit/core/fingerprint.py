"""A digest of all that goes into a kernel's machine code, and of nothing else.

Numba builds in the kernels that a kernel calls and the constants that it reads, from whatever
file, yet notices an edit only to the kernel's own. So the digest follows the names in the bytecode.
Paths, times and line numbers have no part in it.
"""

import hashlib
import sys
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import types
from numba.core.dispatcher import Dispatcher

# What these hold is fixed by their versions, so a name is enough.
_LIBRARIES = {"llvmlite", "numba", "numpy", "scipy", *sys.stdlib_module_names}


def fingerprint(*values: Any) -> str:
    walk = _Walk()
    walk.add(values)
    return hashlib.sha256(repr(walk.parts).encode()).hexdigest()


@cache
def source_digest(module: str) -> str:
    """Remembered, since the file may be edited while the module stays as it was loaded."""
    path = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    return hashlib.sha256(path.read_bytes()).hexdigest()


class _Walk:
    """Flattens values into ``parts``. An unknown kind gives its repr: at worst, a recompile."""

    def __init__(self) -> None:
        self.parts: list[Any] = []
        self._seen: dict[Any, int] = {}

    def add(self, value: Any, names: tuple[str, ...] = ()) -> None:
        """``names`` are those that the code at hand may look up in a module."""
        self.parts.append(type(value).__name__)
        match value:
            case None | int() | float() | str() | bytes():
                self.parts.append(value)
            case tuple() | list():
                self.parts += [len(value), getattr(value, "_fields", None)]
                for item in value:
                    self.add(item, names)
            case dict():
                self.add(list(value.items()))
            case set() | frozenset():
                self.add(sorted(value, key=repr))
            case np.ndarray():
                self.parts += [value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()]
            case CodeType():
                self.parts += [value.co_code, value.co_exceptiontable, value.co_names]
                self.add((value.co_varnames, value.co_consts))
            case ModuleType():
                self.parts.append(value.__name__)
                if value.__name__.partition(".")[0] not in _LIBRARIES and self._new((value, names)):
                    self._add_named(vars(value), names)
            case types.Type():
                self._add_type(value)
            case Dispatcher():
                if self._new(value):
                    self.add(value.targetoptions)
                    self._add_function(value.py_func)
            case _ if hasattr(value, "__qualname__"):
                self._add_definition(getattr(value, "_defn", value))  # An intrinsic has a _defn.
            case _:
                self.parts.append(repr(value))

    def _add_type(self, kind: Any) -> None:
        """An argument's type, whose name leaves out a record's fields."""
        self._add_definition(type(kind))
        if isinstance(kind, types.Dispatcher):
            self.add(kind.dispatcher)
        else:
            self.parts.append(kind.name)
            self.add([getattr(kind, part, None) for part in ("instance_class", "types", "dtype")])

    def _add_definition(self, value: Any) -> None:
        """A record's class, or what extends Numba and so may rest on anything in its module."""
        module = getattr(value, "__module__", None) or "builtins"
        self.parts += [module, value.__qualname__]
        if hasattr(value, "_fields"):
            self.add((value._fields, value._field_defaults))
        elif module.partition(".")[0] not in _LIBRARIES and self._new(value):
            self.parts.append(source_digest(module))
            if isinstance(value, FunctionType):
                self._add_function(value)

    def _add_function(self, function: Any) -> None:
        names = _names(function.__code__)
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        self.add((function.__code__, function.__defaults__, function.__kwdefaults__, cells), names)
        self._add_named(function.__globals__, names)

    def _add_named(self, scope: dict[str, Any], names: tuple[str, ...]) -> None:
        self.add([(name, scope[name]) for name in names if name in scope], names)

    def _new(self, value: Any) -> bool:
        count = len(self._seen)
        self.parts.append(self._seen.setdefault(value, count))
        return len(self._seen) > count


def _names(code: CodeType) -> tuple[str, ...]:
    nested = (_names(part) for part in code.co_consts if isinstance(part, CodeType))
    return sum(nested, code.co_names)
