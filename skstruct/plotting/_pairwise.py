"""The table of weights that a model gives to pairs of labels."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator

from skstruct._estimators.unwrap import unwrap
from skstruct._utils.parameters import check_integer
from skstruct.plotting._common import axes, plain, pyplot

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class PairwiseDisplay:
    """Draw a table of pairwise weights: red pairs are favoured on an edge, and blue ones avoided.

    Parameters
    ----------
    table : array-like of shape (n_classes, n_classes)
        Rows are the labels of an edge's source, and columns those of its target.
    display_labels : array-like of shape (n_classes,), default=None
        The names of the classes. The default numbers them.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    im_ : matplotlib AxesImage

    Examples
    --------
    >>> display = PairwiseDisplay([[1.0, -0.5], [0.0, 2.0]], display_labels=["B", "I"]).plot()
    >>> display.ax_.get_ylabel()
    'Label of the source'
    """

    def __init__(self, table: Any, *, display_labels: Any = None) -> None:
        self.table = table
        self.display_labels = display_labels

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        *,
        edge_feature: int = 0,
        display_labels: Any = None,
        **kwargs: Any,
    ) -> PairwiseDisplay:
        """Draw ``pairwise_coef_[edge_feature]`` of a fitted estimator, pipeline or search.

        The labels default to ``classes_``, or to each hidden state's class and number. For a
        multi-label model, ``edge_feature`` is a row of ``pairs_``. Further keywords go to
        :meth:`plot`.
        """
        if hasattr(unwrap(estimator, "classes_")[1], "edge_dual_coef_"):
            raise ValueError(
                "This model has an edge_kernel, so each edge has a table of its own. Work one out "
                "from edge_dual_coef_, as Kernel shows, and pass it to PairwiseDisplay."
            )
        _, model = unwrap(estimator, "pairwise_coef_")
        tables = model.pairwise_coef_
        if check_integer("edge_feature", edge_feature, least=0) >= len(tables):
            raise ValueError(
                f"edge_feature is {edge_feature}, but the model has {len(tables)} tables "
                f"(0 to {len(tables) - 1})."
            )
        if display_labels is None and not hasattr(model, "pairs_"):
            display_labels = model.classes_
            if len(display_labels) < tables.shape[1]:
                display_labels = [f"{name} ({k})" for k, name in enumerate(model.state_classes_)]
        return cls(tables[edge_feature], display_labels=display_labels).plot(**kwargs)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        include_values: bool | None = None,
        cmap: Any = "RdBu_r",
        colorbar: bool = True,
    ) -> PairwiseDisplay:
        """Draw the table, and return the display.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            The default is a new figure.
        include_values : bool, default=None
            Whether to write each weight in its cell. The default does so for up to 10 classes.
        cmap : str or matplotlib Colormap, default="RdBu_r"
            Its middle stands for 0.
        colorbar : bool, default=True
            Whether to add a colour bar.
        """
        pyplot()
        table = np.asarray(self.table, dtype=float)
        if table.ndim != 2 or table.shape[0] != table.shape[1]:
            raise ValueError(f"table has shape {table.shape}, but must be (n_classes, n_classes).")
        ticks = range(len(table))
        names = list(map(plain, ticks if self.display_labels is None else self.display_labels))
        if len(names) != len(table):
            raise ValueError(f"display_labels has {len(names)} names for {len(table)} classes.")
        ax = self.ax_ = axes(ax)
        self.figure_ = ax.figure
        limit = np.abs(table[np.isfinite(table)]).max(initial=0) or 1.0
        self.im_ = ax.imshow(table, cmap=cmap, vmin=-limit, vmax=limit, interpolation="nearest")
        if len(table) <= 10 if include_values is None else include_values:
            digits = int(np.clip(1 - np.floor(np.log10(limit)), 0, 6))
            for (row, column), value in np.ndenumerate(table):
                dark = np.dot(self.im_.to_rgba(value)[:3], (0.3, 0.6, 0.1)) < 0.5
                text = f"{round(value, digits) + 0:.{digits}f}"  # adding 0 turns -0.0 into 0.0
                ax.text(column, row, text, ha="center", va="center", color="w" if dark else "k")
        size = float(np.clip(220 / len(table), 4, 10))
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        ax.set_xticks(ticks, names, size=size, **(slant if max(map(len, names)) > 2 else {}))
        ax.set_yticks(ticks, names, size=size)
        ax.set(xlabel="Label of the target", ylabel="Label of the source")
        if colorbar:
            self.figure_.colorbar(self.im_, ax=ax, label="Weight")
        return self
