"""A figure that shows in a notebook without pyplot."""

from matplotlib.figure import Figure

from regret._report.style import figure_bytes


class InlineFigure(Figure):
    """Jupyter learns to show a plain `Figure` only once pyplot has been started."""

    def _repr_png_(self) -> bytes:
        return figure_bytes(self, "png")
