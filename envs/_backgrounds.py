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
from regret._base.types import Array, Json
from regret._environments.traits import Env
from regret._spaces.images import channel_axis
from regret.envs._backgrounds_folder import Pictures, find_clips, read_bank
from regret.envs._noise import Noise


class Background(Noise):
    """Replaces each pixel whose blue exceeds both its red and its green.

    Observations are RGB pictures [H, W, 3] or stacks of them [K, H, W, 3], oldest first, or the
    same with channels first. Applied straight after another background it replaces that one, so a
    test shift can change it.
    """

    def __init__(self, env: Env) -> None:
        super().__init__(env.env if isinstance(env, Background) else env)
        space = self.observation_space
        shape = space.shape if isinstance(space, spaces.Box) and space.dtype == np.uint8 else ()
        self._axis = channel_axis(shape)
        if len(shape) not in (3, 4) or shape[self._axis] != 3:
            raise InputError(
                f"A background needs RGB pictures of uint8, but the environment shows {space}. "
                "Use a pixel task such as dmc/cartpole-balance-pixels."
            )
        self.size = (shape[-3], shape[-2]) if self._axis == -1 else (shape[-2], shape[-1])
        self._stack = shape[0] if len(shape) == 4 else 1
        self._behind: deque[Pictures] = deque(maxlen=self._stack)

    @abstractmethod
    def _frames(self, rng: np.random.Generator) -> Iterator[Pictures]:
        """The backgrounds [H, W, 3] of one episode, a frame for each decision."""

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[Array, Json]:
        self._behind.clear()
        return super().reset(seed=seed, options=options)

    def redraw(self, clean: Pictures, rng: np.random.Generator) -> Pictures:
        return self._compose(clean, np.stack(list(islice(self._frames(rng), self._stack))))

    def observation(self, clean: Pictures) -> Pictures:
        if self._behind:
            self._behind.append(next(self._episode))
        else:
            self._episode: Iterator[Pictures] = self._frames(self._rng)
            self._behind.extend([next(self._episode)] * self._stack)
        return self._compose(clean, np.stack(self._behind))

    def _compose(self, clean: Pictures, behind: Pictures) -> Pictures:
        scene = np.moveaxis(clean, self._axis, -1)
        red, green, blue = np.moveaxis(scene, -1, 0)
        sky = ((blue > red) & (blue > green))[..., None]
        return np.moveaxis(np.where(sky, behind.reshape(scene.shape), scene), -1, self._axis)


class GaussianBackground(Background):
    """clip(255·N(0, 1), 0, 255) for each pixel and frame, and for each channel unless `grey`.

    >>> env = GaussianBackground(gym.make("CarRacing-v3"), grey=True)
    """

    def __init__(self, env: Env, grey: bool = False) -> None:
        super().__init__(env)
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
        self, env: Env, folder: str | Path | None = None, grey: bool = False, ood: bool = False
    ) -> None:
        super().__init__(env)
        if folder is None:
            raise InputError("This background needs a folder: add folder=PATH after its name.")
        check_switch("grey", grey)
        check_switch("ood", ood)
        self.grey, self.ood, self._run_seed = grey, ood, 0
        self._clips = find_clips(Path(str(folder)), moving=self.moving, held_out=ood)

    def seed_run(self, run_seed: int) -> None:
        self._run_seed = run_seed

    @property
    def bank(self) -> Pictures:
        """[N, H, W, 3]"""
        return read_bank(self._clips, self.size, self.grey, self._run_seed)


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
        bank = self.bank
        return (bank[frame % len(bank)] for frame in count(int(rng.integers(len(bank)))))
