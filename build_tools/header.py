"""Write the C header that tells extension.c the entries, and the arguments that each takes."""

from collections.abc import Iterator
from typing import Any

import numba
from numba import types

from build_tools.lowering import LEVELS, door_name
from skstruct._compiled.toolchain.compiler.jit import declared_types
from skstruct._compiled.toolchain.digest import whole_digest

_SCALARS = {
    types.int64: "INTEGER",
    types.float64: "REAL",
    types.boolean: "FLAG",
    types.none: "NONE",
}


def _slots(kind: types.Type, name: str) -> Iterator[str]:
    """Describe a value as extension.c's slots. A tuple's slot is followed by its items'."""
    if isinstance(kind, types.Array):
        yield f'{{ARRAY, "{name}", {kind.ndim}, NPY_{str(kind.dtype).upper()}}}'
    elif isinstance(kind, types.BaseTuple):
        items = list(kind)  # type: ignore[call-overload]
        yield f'{{TUPLE, "{name}", {len(items)}}}'
        for field, item in zip(getattr(kind, "fields", range(len(items))), items):
            yield from _slots(item, f"{name}.{field}")
    else:
        yield f'{{{_SCALARS[kind]}, "{name}"}}'


def _define(dispatcher: Any) -> str:
    """Return the C definitions of one entry."""
    name = dispatcher.__name__
    arguments, result = declared_types(dispatcher.py_func)
    takes = [f'{{TUPLE, "its list of arguments", {len(arguments)}}}']
    for argument, kind in arguments.items():
        takes += _slots(kind, argument)
    doors = ", ".join(door_name(name, level) for level in LEVELS)
    return (
        f"static const Slot takes_{name}[] = {{{', '.join(takes)}}};\n"
        f"static const Slot gives_{name}[] = {{{', '.join(_slots(result, 'result'))}}};\n"
        f"DEFINE_ENTRY({name}, {doors})\n"
    )


def header(dispatchers: list[Any]) -> str:
    """Return the text of entries.h."""
    names = [dispatcher.__name__ for dispatcher in dispatchers]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"Two entries are named {name}, but the extension has one namespace.")
    lines = [
        f'#define DIGEST "{whole_digest()}"',
        f'#define NUMBA_VERSION "{numba.__version__}"',
        f"#define METHODS {' '.join(f'METHOD({name})' for name in names)}",
        *map(_define, dispatchers),
    ]
    return "\n".join(lines)
