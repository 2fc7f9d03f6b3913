"""The best labelling of any graph."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from skstruct._utils.parameters import check_number, check_option
from skstruct._utils.threads import Threads
from skstruct._utils.warn import warn
from skstruct.inference._base import Inference
from skstruct.inference._built_in import Declaring
from skstruct.inference._exact.best import find_best
from skstruct.inference._exact.limits import TIME_LIMIT, Limits
from skstruct.inference._exact.networks import make_network
from skstruct.inference._exact.plan import Plan
from skstruct.inference._oracles.abilities import Abilities, Omega
from skstruct.inference._oracles.exact import exact_abilities
from skstruct.inference._problem import NOTHING_ALLOWED, check_problem, marginals_of
from skstruct.inference._result import InferenceResult


class ExactInference(Declaring):
    """Find the labelling of greatest θ·y, on cycles too. Ω = 0, so κ is ignored.

    Nodes that have one label left are taken out, and each component then gets its own method: a
    minimum cut for two labels with attractive tables, variable elimination where its tables are
    small, and otherwise a search. The problem is NP-hard, so a search may run out of time. It then
    warns, and returns its best labelling with a true ``upper_bound``.

    Parameters
    ----------
    time_limit : float or None, default=20.0
        Seconds of search for each graph; None for no limit. Cuts and elimination are not timed.
    engine : {"auto", "highs"}, default="auto"
        ``"auto"`` tries the compiled methods, and leaves the rest to HiGHS. ``"highs"`` leaves it
        all that the relaxation does not settle, which is slower.

    Examples
    --------
    Three nodes would all like to differ. The LP's value is 3, which no labelling has.

    >>> from skstruct.inference import ExactInference
    >>> unary, triangle = [[0, 0.5], [0, 0], [0, 0]], [(0, 1), (1, 2), (2, 0)]
    >>> result = ExactInference().solve(unary, triangle, [[0, 1], [1, 0]])
    >>> int(result.labels[0]), result.value, result.converged
    (1, 2.5, True)
    """

    _omega = Omega.NONE

    def __init__(self, time_limit: float | None = TIME_LIMIT, engine: str = "auto") -> None:
        self.time_limit = time_limit
        self.engine = engine

    def _limits(self) -> Limits:
        engine = check_option("ExactInference's engine", self.engine, ["auto", "highs"])
        if self.time_limit is None or self.time_limit == math.inf:
            return Limits(math.inf, engine)
        return Limits(check_number("ExactInference's time_limit", self.time_limit), engine)

    def _declare(self, kappa: float) -> Abilities:
        backend = Inference._abilities(self, 0.0)._replace(omega=Omega.NONE)
        return exact_abilities(backend, self._limits())

    def solve(
        self, unary: ArrayLike, edges: ArrayLike, pairwise: ArrayLike, kappa: float = 0.0
    ) -> InferenceResult:
        """Find one graph's best labelling; see :meth:`Inference.solve`.

        Here ``-inf`` forbids a pair on cycles too. The marginals are those of the labelling,
        ``value`` is its score, and ``converged`` says that it is proved to be the best.
        """
        check_number("kappa", kappa)
        limits, (problem, edges) = self._limits(), check_problem(unary, edges, pairwise)
        plan = Plan(network := make_network(*problem))
        network = plan.fold(network)
        with Threads() as threads:
            found = find_best(plan, network, 1, np.zeros(len(plan.sizes), int), limits, threads)
        value, proved = float(plan.scores(network, found.labels).sum()), bool(found.proved.all())
        upper = value if proved else max(value, float(found.upper.sum()))
        if upper == -math.inf:
            raise ValueError(NOTHING_ALLOWED)
        if value == -math.inf:
            raise ValueError(
                f"No allowed labelling was found within time_limit={limits.seconds:g} s. Raise "
                "it, or forbid less."
            )
        if not proved:
            warn(
                f"The search stopped short of a proof, with time_limit={limits.seconds:g} s. Its "
                f"labelling scores {value:.6g}, and none scores more than {upper:.6g}.",
                ConvergenceWarning,
            )
        labels = found.labels[0].astype(np.intp)
        node, edge = marginals_of(labels, edges, plan.n_labels)
        return InferenceResult(node, edge, labels, value, upper, proved)

    def regularizer(
        self, node_marginals: ArrayLike, edge_marginals: ArrayLike, edges: ArrayLike
    ) -> float:
        """Return 0."""
        return 0.0
