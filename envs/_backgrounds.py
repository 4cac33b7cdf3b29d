"""Pictures, videos and noise behind a scene whose own background is blue."""

from abc import abstractmethod
from collections import deque
from collections.abc import Iterator
from itertools import count, islice, repeat
from pathlib import Path

import numpy as np
from gymnasium import spaces

from regret._base.errors import InputError
from regret._base.seeding import generator
from regret._base.settings import check_switch
from regret._base.types import Json
from regret._environments.traits import Env
from regret._spaces.images import channel_axis, sides
from regret.envs._backgrounds_folder import Pictures, find_clips, read_bank, stamp_of
from regret.envs._backgrounds_waves import wave_bank
from regret.envs._noise import Noise


class Background(Noise):
    """Replaces each pixel whose blue exceeds both its red and its green.

    Observations are RGB pictures [H, W, 3] or stacks of them [K, H, W, 3], oldest first, or the
    same with channels first. Applied straight after another background it replaces that one, so a
    test shift can change it.

    Args:
        opacity: Under 1, the blue or the replaced background shows through.
        severity: `opacity` is the severity.
    """

    def __init__(
        self, env: Env, opacity: float | None, severity: float | None, key: str | int | None
    ) -> None:
        replaced = None
        if isinstance(env, Background) and self._replaces(env, severity, key):
            replaced, env = env, env.env
        super().__init__(env, severity, key)
        [share] = self._strength(opacity=opacity)
        self.opacity, self._run_seed = self._share("opacity", share, 1), 0
        self._under: Background | None = replaced if self.opacity < 1 else None
        self._blue: float = (1 - self.opacity) * (self._under._blue if self._under else 1)
        """The share of the scene's own blue that is left."""
        space: object = self._part.space
        shape = space.shape if isinstance(space, spaces.Box) and space.dtype == np.uint8 else ()
        self._axis = channel_axis(shape)
        if len(shape) not in (3, 4) or shape[self._axis] != 3:
            raise InputError(
                f"A background needs RGB pictures of uint8, but the environment shows {space}. "
                "Use a pixel task such as dmc/cartpole-balance-pixels."
            )
        self.size = sides(shape)
        self._stack = shape[0] if len(shape) == 4 else 1
        self._behind: deque[Pictures] = deque(maxlen=self._stack)

    @abstractmethod
    def _frames(self, rng: np.random.Generator) -> Iterator[Pictures]:
        """The backgrounds [H, W, 3] of one episode, a frame for each decision."""

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[object, Json]:
        self._behind.clear()
        return super().reset(seed=seed, options=options)

    def seed_run(self, run_seed: int) -> None:
        self._run_seed = run_seed
        if self._under:
            self._under.seed_run(run_seed)

    @staticmethod
    def _scale(severity: float) -> Json:
        return {"opacity": severity}

    def _layered(self, rng: np.random.Generator) -> Iterator[Pictures]:
        """Its frames, over those of the background that shows through."""
        if self._under is None:
            return self._frames(rng)
        share = self.opacity / (1 - self._blue) if self.opacity else 0
        pairs = zip(self._frames(rng), self._under._layered(rng), strict=True)
        return (_mixed(own, under, share) for own, under in pairs)

    def _drawn(self, clean: Pictures, rng: np.random.Generator) -> Pictures:
        return self._compose(clean, np.stack(list(islice(self._layered(rng), self._stack))))

    def _shifted(self, clean: Pictures) -> Pictures:
        if self._behind:
            self._behind.append(next(self._episode))
        else:
            self._episode: Iterator[Pictures] = self._layered(self._rng)
            self._behind.extend([next(self._episode)] * self._stack)
        return self._compose(clean, np.stack(self._behind))

    def _compose(self, clean: Pictures, behind: Pictures) -> Pictures:
        scene = np.moveaxis(clean, self._axis, -1)
        red, green, blue = np.moveaxis(scene, -1, 0)
        sky = ((blue > red) & (blue > green))[..., None]
        behind = behind.reshape(scene.shape)
        behind = _mixed(scene, behind, self._blue) if self._blue else behind
        return np.moveaxis(np.where(sky, behind, scene), -1, self._axis)


def _mixed(one: Pictures, other: Pictures, share: float) -> Pictures:
    """`share` of one, and the rest of the other."""
    return np.asarray(np.rint(share * one + (1 - share) * other), np.uint8)


class GaussianBackground(Background):
    """clip(255·N(0, 1), 0, 255) for each pixel and frame, and for each channel unless `grey`.

    >>> env = GaussianBackground(gym.make("CarRacing-v3"), grey=True)
    """

    def __init__(
        self,
        env: Env,
        grey: bool = False,
        *,
        opacity: float | None = None,
        severity: float | None = None,
        key: str | int | None = None,
    ) -> None:
        super().__init__(env, opacity, severity, key)
        check_switch("grey", grey)
        self.grey = grey

    def _frames(self, rng: np.random.Generator) -> Iterator[Pictures]:
        while True:
            noise = rng.standard_normal((*self.size, 1 if self.grey else 3), np.float32)
            yield np.broadcast_to((255 * noise).clip(0, 255).astype(np.uint8), (*self.size, 3))


class _FromFolder(Background):
    """Backgrounds from a bank of frames, which the run seed draws from the folder's clips.

    Args:
        folder: Holds pictures, videos, or subfolders of a clip's frames.
        ood: Use the held-out clips: the last fifth by name, which are never used otherwise.
    """

    moving: bool

    def __init__(
        self,
        env: Env,
        folder: str | Path | None = None,
        grey: bool = False,
        ood: bool = False,
        *,
        opacity: float | None = None,
        severity: float | None = None,
        key: str | int | None = None,
    ) -> None:
        super().__init__(env, opacity, severity, key)
        if folder is None:
            raise InputError("This background needs a folder: add folder=PATH after its name.")
        check_switch("grey", grey)
        check_switch("ood", ood)
        self.grey, self.ood = grey, ood
        self._clips = find_clips(Path(str(folder)), moving=self.moving, held_out=ood)
        self._stamp = stamp_of(self._clips)

    @property
    def bank(self) -> Pictures:
        """[N, H, W, 3]"""
        return read_bank(self._clips, self._stamp, self.size, self.grey, self._run_seed)


class ImageBackground(_FromFolder):
    """One picture for the whole run; with `ood`, a held-out picture for each episode.

    >>> env = ImageBackground(gym.make("CarRacing-v3"), folder="clips")
    """

    moving = False

    def _frames(self, rng: np.random.Generator) -> Iterator[Pictures]:
        bank, choice = self.bank, rng if self.ood else generator(self._run_seed, "picture")
        return repeat(bank[choice.integers(len(bank))])


class VideoBackground(_FromFolder):
    """The bank played from a random frame in each episode, wrapping round.

    >>> env = VideoBackground(gym.make("CarRacing-v3"), folder="clips", ood=True)
    """

    moving = True

    def _frames(self, rng: np.random.Generator) -> Iterator[Pictures]:
        return _played(self.bank, rng)


class WaveBackground(Background):
    """Clips of drifting waves of colour, played as videos are. It needs no files.

    >>> env = WaveBackground(gym.make("CarRacing-v3"), ood=True)

    Args:
        ood: Use other clips than those of training. The run seed fixes both sets.
    """

    def __init__(
        self,
        env: Env,
        grey: bool = False,
        ood: bool = False,
        *,
        opacity: float | None = None,
        severity: float | None = None,
        key: str | int | None = None,
    ) -> None:
        super().__init__(env, opacity, severity, key)
        check_switch("grey", grey)
        check_switch("ood", ood)
        self.grey, self.ood = grey, ood

    def _frames(self, rng: np.random.Generator) -> Iterator[Pictures]:
        return _played(wave_bank(self.size, self.grey, self.ood, self._run_seed), rng)


def _played(bank: Pictures, rng: np.random.Generator) -> Iterator[Pictures]:
    return (bank[frame % len(bank)] for frame in count(int(rng.integers(len(bank)))))
