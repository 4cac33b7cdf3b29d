"""What the axes of a picture, or of a stack of pictures, mean."""

from regret._base.types import Shape


def channel_axis(shape: Shape) -> int:
    """−1 or −3. Any axes before the last three count frames; with fewer than three, the last.

    The default networks' stored weights rest on this rule.
    """
    if len(shape) < 3:
        return -1
    first, middle, last = shape[-3:]
    if (first == middle) != (middle == last):  # The two equal sides are the picture's.
        return -1 if first == middle else -3
    return -1 if last <= first else -3
