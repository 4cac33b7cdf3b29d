import numpy as np
import pytest
import torch

from regret._base.seeding import seeded


@pytest.fixture(autouse=True)
def _one_seeded_thread():
    with seeded(0, "test"), torch.enable_grad():
        yield


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    """Pans over scikit-image's public-domain photos: a video, a GIF and a subfolder of frames."""
    from PIL import Image

    data = pytest.importorskip("skimage.data")
    ffmpeg = pytest.importorskip("imageio_ffmpeg")
    folder = tmp_path_factory.mktemp("clips")

    def pan(photo):
        return [np.ascontiguousarray(photo[:256, 16 * t : 16 * t + 256]) for t in range(6)]

    writer = ffmpeg.write_frames(str(folder / "astronaut.mp4"), (256, 256))
    writer.send(None)
    for frame in pan(data.astronaut()):
        writer.send(frame)
    writer.close()
    first, *rest = map(Image.fromarray, pan(data.chelsea()))
    first.save(folder / "cat.gif", save_all=True, append_images=rest, duration=40)
    (folder / "coffee").mkdir()
    for t, frame in enumerate(pan(data.coffee())):
        Image.fromarray(frame).save(folder / "coffee" / f"{t}.png")
    return folder
