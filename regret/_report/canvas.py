"""A figure that shows in a notebook without pyplot."""

from collections.abc import Callable

from matplotlib.figure import Figure


class InlineFigure(Figure):
    """Jupyter learns to show a plain `Figure` only once pyplot has been started."""

    def __init__(self, size: tuple[float, float], render: Callable[[Figure, str], bytes]) -> None:
        super().__init__(figsize=size, layout="constrained")
        self._render = render

    def _repr_png_(self) -> bytes:
        return self._render(self, "png")
