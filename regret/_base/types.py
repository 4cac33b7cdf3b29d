"""Names for the kinds of value that pass between the layers."""

import os
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
"""Of whichever dtype an environment uses."""
Floats: TypeAlias = NDArray[np.floating]
Indices: TypeAlias = NDArray[np.intp]
Flags: TypeAlias = NDArray[np.bool_]
Shape: TypeAlias = tuple[int, ...]
Json: TypeAlias = dict[str, Any]
"""A JSON object, as it is stored. Inside the program, data has fields."""
PathLike: TypeAlias = str | os.PathLike[str]
