"""Say how this install gets its machine code, and compile whatever it lacks."""

from __future__ import annotations

import platform
from importlib.metadata import version

from skstruct._compiled.toolchain.mode import MODE


def precompile() -> None:
    """Compile all of skstruct's loops now, unless they were compiled when it was installed.

    In a compiled install this does nothing. Otherwise numba compiles each loop on its first use,
    and this call does all of that at once, for example while a container image is built. The code
    is kept beside the package, or in ``NUMBA_CACHE_DIR`` if that is set, and serves the kind of
    CPU that it was compiled on. :func:`build_info` tells the two kinds of install apart.
    """
    if MODE.extension is None:
        from skstruct._compiled.toolchain.compiler.jit import compile_entries

        compile_entries()


def build_info() -> dict[str, str | None]:
    """Report where the machine code of skstruct's loops comes from, as a bug report should.

    Returns
    -------
    info : dict
        ``"mode"`` is ``"compiled"`` if the loops were compiled at install, and ``"numba"`` if they
        are compiled on first use; ``"reason"`` then says why. ``"cpu_level"`` is ``"avx2"`` or
        ``"x86-64"`` in a compiled install, and otherwise numba's name for this CPU. ``"numba"`` is
        the version of numba that compiled or compiles the loops. ``"python"`` and ``"platform"``
        describe this interpreter.

    Examples
    --------
    >>> import skstruct
    >>> skstruct.build_info()["mode"] in ("compiled", "numba")
    True
    """
    if MODE.extension is None:
        from skstruct._compiled.toolchain.compiler.jit import cpu_name

        mode, cpu_level, compiler = "numba", cpu_name(), version("numba")
    else:
        mode, cpu_level, compiler = "compiled", str(MODE.cpu_level), MODE.extension.numba_version
    return {
        "mode": mode,
        "reason": MODE.reason,
        "cpu_level": cpu_level,
        "numba": compiler,
        "python": platform.python_version(),
        "platform": platform.platform(),
    }
