import numpy as np
import pytest
from PIL import Image


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """A folder named clips, with two clips of three frames."""
    root, rng = tmp_path_factory.mktemp("backgrounds") / "clips", np.random.default_rng(0)
    for clip in "ab":
        (root / clip).mkdir(parents=True)
        for frame in range(3):
            Image.fromarray(rng.integers(0, 256, (8, 8, 3), np.uint8)).save(
                root / clip / f"{frame}.png"
            )
    return root
