"""The figures printed in Hüyük et al. (arXiv 2409.13108), for comparison only."""

from typing import NamedTuple


class Published(NamedTuple):
    """Each quantity is a mean over five seeds and its population standard deviation."""

    R: tuple[float, float]
    GR: tuple[float, float]
    GR_rec: tuple[float, float]
    GR_dec: tuple[float, float]
    verdict: str | None


MAZE = {
    "OneHot": Published(
        (0.002, 0.003), (0.968, 0.059), (0.536, 0.342), (0.432, 0.297), "over-specific"
    ),
    "Identity": Published(
        (0.002, 0.003), (0.911, 0.171), (0.264, 0.388), (0.647, 0.365), "over-specific"
    ),
    "HideColors": Published((0, 0), (0, 0), (0, 0), (0, 0), "generalizes"),
    "HideDoor": Published(
        (0.070, 0.126), (0.837, 0.157), (0.607, 0.227), (0.230, 0.217), "under-specific"
    ),
    "Blind": Published(
        (0.279, 0.121), (0.279, 0.121), (0.256, 0.101), (0.023, 0.028), "under-specific"
    ),
}
"""Tables 1 and 3."""

UNSEEN_STARTS = {
    "Identity": Published((0.001, 0.002), (0.655, 0.117), (0.003, 0.003), (0.652, 0.119), None),
    "NoCounter": Published((0.001, 0.002), (0.001, 0.002), (0, 0), (0.001, 0.002), "generalizes"),
    "JustGameField": Published(
        (0.006, 0.008), (0.001, 0.002), (0.001, 0.002), (0, 0.001), "generalizes"
    ),
    "JustCounter": Published(
        (0.023, 0.015), (0.954, 0.006), (0.737, 0.152), (0.217, 0.156), "under-specific"
    ),
}
"""Table 2, left."""

NEW_DISTRACTIONS = {
    "Identity": Published((0.001, 0.002), (0.699, 0.353), (0.002, 0.002), (0.696, 0.354), None),
    "NoCounter": Published(
        (0.001, 0.002), (0.642, 0.263), (0.001, 0.002), (0.641, 0.262), "over-specific"
    ),
    "JustGameField": Published(
        (0.006, 0.008), (0.006, 0.008), (0.001, 0.001), (0.005, 0.008), "generalizes"
    ),
    "JustCounter": Published(
        (0.023, 0.015), (0.023, 0.015), (0.002, 0.003), (0.021, 0.016), "generalizes"
    ),
}
"""Table 2, right."""
