"""Libraries that may be absent."""

from __future__ import annotations

from types import ModuleType


def load_cvxopt(user: str) -> ModuleType:
    """Import cvxopt when it is asked for: it is under the GPL, and lacks wheels in places."""
    try:
        import cvxopt
    except ImportError as error:
        raise ImportError(
            f"{user} needs cvxopt, which could not be imported ({error}). It comes with skstruct "
            "only where it has wheels. Get it with `conda install -c conda-forge cvxopt`, or with "
            "`pip install cvxopt` and a C compiler, BLAS, LAPACK and SuiteSparse.",
            name="cvxopt",
        ) from error
    return cvxopt
