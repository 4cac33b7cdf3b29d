"""Reading a user's folder of pictures and videos into a bank of frames."""

import subprocess
from functools import lru_cache
from itertools import chain, groupby, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from regret._base.errors import InputError, import_extra
from regret._base.seeding import generator
from regret.shifts._screen import LUMA

Pictures = NDArray[np.uint8]
Clip = tuple[Path, ...]
"""One video, one picture, or the pictures of a subfolder in order of name."""

BANK_FRAMES = 1000

_PICTURES = (".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
_VIDEOS = (".avi", ".gif", ".mkv", ".mov", ".mp4", ".webm")


def find_clips(folder: Path, *, moving: bool, held_out: bool) -> tuple[Clip, ...]:
    """The folder's clips for training, or else the last fifth by name, which are held out."""
    folder = folder.expanduser().resolve()
    try:
        next(folder.iterdir(), None)  # Unlike rglob, this reports a folder that cannot be read.
        files = sorted(path for path in folder.rglob("*") if _is_media(path, folder))
    except OSError as error:
        raise InputError(
            f"Could not read the background folder {folder} ({error.strerror}). "
            "Name a folder of pictures or videos with folder=PATH."
        ) from error
    if not files:
        raise InputError(
            f"The background folder {folder} holds no pictures or videos. "
            f"Add files ending in {', '.join(_PICTURES + _VIDEOS)}."
        )

    def clip_of(path: Path) -> Path:
        return path if _is_video(path) or path.parent == folder else path.parent

    clips = [tuple(clip) for _, clip in groupby(sorted(files, key=clip_of), clip_of)]
    if moving:
        clips = [clip for clip in clips if len(clip) > 1 or _is_video(clip[0])]
    if not clips:
        raise InputError(
            f"The background folder {folder} holds only still pictures. Add videos, put each "
            "clip's frames in a subfolder, or use the shift image-background."
        )
    if held_out and len(clips) == 1:
        raise InputError(
            f"The background folder {folder} holds one clip, so none can be held out for "
            "ood=true. Add another, or name a second folder without ood."
        )
    kept = max(1, len(clips) * 4 // 5)
    return tuple(clips[kept:] if held_out else clips[:kept])


def stamp_of(clips: tuple[Clip, ...]) -> int:
    """A number that changes when one of the files does."""
    files = [path.stat() for path in chain.from_iterable(clips) if path.exists()]
    return hash(tuple((file.st_size, file.st_mtime_ns) for file in files))


@lru_cache(maxsize=4)
def read_bank(
    clips: tuple[Clip, ...], stamp: int, size: tuple[int, int], grey: bool, seed: int
) -> Pictures:
    """The first frames of the shuffled clips, [N, H, W, 3], shared by all of a run's copies.

    They are read again for a new `stamp`.
    """
    order = generator(seed, "bank").permutation(len(clips))
    frames = chain.from_iterable(_read(path, size) for index in order for path in clips[index])
    bank = np.stack(list(islice(frames, BANK_FRAMES)))
    if grey:
        bank = (bank @ np.array(LUMA, np.float32)).round().astype(np.uint8)[..., None].repeat(3, -1)
    bank.flags.writeable = False
    return bank


def _is_video(path: Path) -> bool:
    return path.suffix.lower() in _VIDEOS


def _is_media(path: Path, folder: Path) -> bool:
    hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
    return not hidden and path.suffix.lower() in _PICTURES + _VIDEOS and not path.is_dir()


def _read(path: Path, size: tuple[int, int]) -> Pictures:
    try:
        return _video(path, size) if _is_video(path) else _picture(path, size)[None]
    except (OSError, RuntimeError, Image.DecompressionBombError) as error:
        raise InputError(
            f"Could not read the background {path} ({error}). Remove or replace that file."
        ) from error


def _picture(path: Path, size: tuple[int, int]) -> Pictures:
    with Image.open(path) as picture:
        return np.asarray(picture.convert("RGB").resize(size[::-1]))


def _video(path: Path, size: tuple[int, int]) -> Pictures:
    # The package's own reader logs a warning whenever FFmpeg does the scaling.
    ffmpeg = import_extra("imageio_ffmpeg", "dmc", "Reading videos").get_ffmpeg_exe()
    command = [ffmpeg, "-nostdin", "-v", "error", "-i", str(path), "-frames:v", str(BANK_FRAMES)]
    command += ["-s", f"{size[1]}x{size[0]}", "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    done = subprocess.run(command, capture_output=True)
    if done.returncode or not done.stdout:
        complaints = done.stderr.decode(errors="replace").splitlines()
        raise OSError(complaints[-1] if complaints else "it has no frames")
    return np.frombuffer(done.stdout, np.uint8).reshape(-1, *size, 3)
