"""The progress of a fit towards its optimum."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator

from skstruct._estimators.unwrap import unwrap
from skstruct._utils.parameters import check_option
from skstruct.plotting._common import add_legend, axes, plain, pyplot

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_X_LABELS = {"iteration": "Iteration", "time": "Time (s)"}
_UNNAMED = re.compile(r"_child\d+|_nolegend_|")  # what matplotlib calls a line without a name


class ConvergenceDisplay:
    """Draw the duality gap of a fit, or the two bounds that enclose its optimum.

    To compare fits, draw them on the same axes, each with a ``name``.

    Parameters
    ----------
    history : dict of array-like
        An estimator's ``history_``: ``iteration``, ``time``, ``objective`` and ``dual_objective``.
    name : str, default=None
        The fit's name in the legend.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    lines_ : list of matplotlib Line2D
        The gap, or the upper and the lower bound.

    Examples
    --------
    >>> history = {"iteration": [1, 2], "objective": [4.0, 2.0], "dual_objective": [0.0, 1.5]}
    >>> ConvergenceDisplay(history).plot().lines_[0].get_ydata().tolist()
    [1.0, 0.25]
    """

    def __init__(self, history: Mapping[str, Any], *, name: str | None = None) -> None:
        self.history = history
        self.name = name

    @classmethod
    def from_estimator(
        cls, estimator: BaseEstimator, *, name: str | None = None, **kwargs: Any
    ) -> ConvergenceDisplay:
        """Draw ``history_`` of a fitted estimator, pipeline or search.

        A latent fit has no lower bound of its own, so the convex fit of its last round is drawn.
        Further keywords go to :meth:`plot`.
        """
        _, model = unwrap(estimator, "history_")
        if "dual_objective" not in model.history_:
            model, name = model.estimator_, "last round" if name is None else name
        return cls(model.history_, name=name).plot(**kwargs)

    def plot(
        self, ax: Axes | None = None, *, x: str = "iteration", kind: str = "gap", **kwargs: Any
    ) -> ConvergenceDisplay:
        """Draw the history, and return the display.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            The default is a new figure.
        x : {"iteration", "time"}, default="iteration"
            What runs along the horizontal axis.
        kind : {"gap", "bounds"}, default="gap"
            The relative duality gap on a log scale, or the upper and lower bounds themselves.
        **kwargs
            Passed to matplotlib's ``plot``.
        """
        plt = pyplot()
        check_option("kind", kind, ["gap", "bounds"])
        steps = np.asarray(self.history[check_option("x", x, _X_LABELS)])
        upper = np.asarray(self.history["objective"], dtype=float)
        lower = np.asarray(self.history["dual_objective"], dtype=float)
        ax = self.ax_ = axes(ax)
        self.figure_ = ax.figure
        style = {"marker": "." if len(steps) <= 50 else ""} | kwargs
        name = None if self.name is None else plain(self.name)
        if kind == "gap":
            with np.errstate(invalid="ignore", divide="ignore"):
                gap = np.where(upper == lower, 0, (upper - lower) / np.abs(upper))
            # A log scale has no place for a gap that is closed exactly.
            gap = np.maximum(gap, np.finfo(float).eps)
            self.lines_ = ax.plot(steps, gap, **({"label": name} | style))
            ax.set(yscale="log", ylabel="Relative duality gap")
        else:
            prefix = "" if name is None else f"{name}: "
            self.lines_ = ax.plot(steps, upper, **(style | {"label": f"{prefix}upper bound"}))
            self.lines_ += ax.plot(steps, lower, **(style | {"label": f"{prefix}lower bound"}))
            self.lines_[1].set(color=self.lines_[0].get_color(), linestyle="--")
            ax.set(ylabel="Objective")
        ax.set_xlabel(_X_LABELS[x])
        if x == "iteration" and ax.get_xscale() == "linear":
            ax.xaxis.set_major_locator(plt.MaxNLocator(integer=True))
        lines = [line for line in ax.lines if not _UNNAMED.fullmatch(line.get_label())]
        handles = list(dict.fromkeys(lines + ax.get_legend_handles_labels()[0]))
        if handles:
            add_legend(ax, handles, [handle.get_label() for handle in handles])
        return self
