"""What every plot needs of Matplotlib."""

from collections.abc import Iterable
from typing import Any

import matplotlib.pyplot as plt


def axes_for(ax: Any, size: tuple[float, float] = (6.0, 3.8)) -> Any:
    return plt.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def text_legend(ax: Any, handles: Iterable[Any], labels: Iterable[Any], **options: Any) -> None:
    """A legend of users' labels, which Matplotlib would otherwise read as mathematics."""
    legend = ax.legend(list(handles), list(map(str, labels)), frameon=False, **options)
    plt.setp([*legend.get_texts(), legend.get_title()], parse_math=False)
