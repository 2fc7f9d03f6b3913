"""Errors and stability against kappa."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from skstruct._utils.parameters import check_integer
from skstruct.plotting._common import pyplot
from skstruct.stability import stability_curve

_PANELS = {
    "train_error": "Train error",
    "test_error": "Test error",
    "difference": "Test − train error",
    "stability": "Largest L1 change",
}


def _moving_average(values: np.ndarray, window: int) -> np.ndarray:
    """Average over a centred window, narrowed at the ends so that a trend is not bent."""
    reach = [min(window // 2, i, len(values) - 1 - i) for i in range(len(values))]
    return np.array([values[i - r : i + r + 1].mean() for i, r in enumerate(reach)])


def _panel_axes(ax: Any, count: int) -> np.ndarray:
    if ax is None:
        size = (6.4, 2.3 * count + 0.6)
        return pyplot().subplots(count, sharex=True, figsize=size, layout="constrained")[1]
    if hasattr(ax, "get_subplotspec") and ax.get_subplotspec() is not None:
        ax.set_axis_off()
        return ax.get_subplotspec().subgridspec(count, 1).subplots(sharex=True)
    if np.size(ax) != count:
        raise ValueError(f"ax holds {np.size(ax)} axes, but the curve has {count} panels.")
    return np.ravel(ax)


class StabilityCurveDisplay:
    """Draw train error, test error and their difference against kappa, a line for each C.

    This is Figure 1 of Huang et al. (2013): points are means over folds, and lines their moving
    average. Measured stability adds a fourth panel. A model without kappa is drawn against C.

    Parameters
    ----------
    curve : dict-like
        A result of :func:`~skstruct.stability.stability_curve`.

    Attributes
    ----------
    ax_ : ndarray of matplotlib Axes
        One for each panel.
    figure_ : matplotlib Figure
    lines_ : ndarray of matplotlib Line2D of shape (n_panels, n_lines)

    Examples
    --------
    >>> curve = {"Cs": [1.0], "kappas": [0, 1], "train_error": [[0.0, 0.1]],
    ...          "test_error": [[0.3, 0.2]], "difference": [[0.3, 0.1]]}
    >>> StabilityCurveDisplay(curve).plot().lines_.shape
    (3, 1)
    """

    def __init__(self, curve: Mapping[str, Any]) -> None:
        self.curve = curve

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        X: Any,
        y: Any,
        *,
        ax: Any = None,
        window: int = 5,
        **kwargs: Any,
    ) -> StabilityCurveDisplay:
        """Compute the curve of an estimator or pipeline, and draw it.

        Further keywords, such as ``Cs``, ``kappas`` and ``n_jobs``, go to
        :func:`~skstruct.stability.stability_curve`.
        """
        pyplot()
        _check_window(window)
        return cls(stability_curve(estimator, X, y, **kwargs)).plot(ax, window=window)

    def plot(self, ax: Any = None, *, window: int = 5) -> StabilityCurveDisplay:
        """Draw the panels, and return the display.

        Parameters
        ----------
        ax : matplotlib Axes or array-like of Axes, default=None
            One for each panel, or a single one whose space is divided. The default is a new figure.
        window : int, default=5
            The odd number of points in the moving average. With 1, with no more points than
            this, or against C, the lines join the points.
        """
        pyplot()
        _check_window(window)
        curve = self.curve
        panels = [key for key in _PANELS if curve.get(key) is not None]
        by_kappa = curve["kappas"] is not None
        steps = np.asarray(curve["kappas" if by_kappa else "Cs"], dtype=float)
        names = [f"C = {C:g}" for C in curve["Cs"]] if by_kappa else [""]
        self.ax_ = _panel_axes(ax, len(panels))
        self.figure_ = self.ax_[0].figure
        self.lines_ = np.empty((len(panels), len(names)), dtype=object)
        order = np.argsort(steps)
        for row, (panel, key) in enumerate(zip(self.ax_, panels)):
            table = np.asarray(curve[key], dtype=float)
            for column, values in enumerate(table if by_kappa else table.T):
                done = order[np.isfinite(values[order])]
                width = window if by_kappa and len(done) > window else 1
                smooth = _moving_average(values[done], width)
                (line,) = panel.plot(steps[done], smooth, label=names[column])
                panel.scatter(steps[done], values[done], s=14, color=line.get_color(), alpha=0.6)
                self.lines_[row, column] = line
            panel.set_ylabel(_PANELS[key])
            panel.grid(alpha=0.3)
            if not by_kappa:
                panel.set_xscale("log")
        self.ax_[-1].set_xlabel("κ" if by_kappa else "C")
        if by_kappa:
            self.ax_[0].legend()
        return self


def _check_window(window: Any) -> None:
    if check_integer("window", window) % 2 == 0:
        raise ValueError(f"window must be odd, so that it has a centre; got {window}.")
