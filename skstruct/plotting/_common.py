"""What the displays share: finding matplotlib, and keeping labels as text."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def pyplot() -> Any:
    """Import pyplot, or say how to get it."""
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError(
            "Plotting needs matplotlib, which cannot be imported: run `pip install matplotlib`."
        ) from error
    return plt


def axes(ax: Axes | None, **options: Any) -> Any:
    """Return the given axes, or those of a new figure."""
    return pyplot().subplots(layout="constrained", **options)[1] if ax is None else ax


def plain(label: object) -> str:
    """Keep matplotlib from reading a label with dollar signs, such as a tag, as a formula."""
    return str(label).replace("$", r"\$")


def add_legend(ax: Axes, handles: list[Any], names: list[str], **options: Any) -> None:
    """Show every name; matplotlib would leave out one that starts with an underscore."""
    box = ax.legend(handles, ["-"] * len(handles), **options)
    for text, name in zip(box.get_texts(), names):
        text.set_text(name)
