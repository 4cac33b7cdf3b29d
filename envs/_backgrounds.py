"""Pictures, videos and noise in place of a scene's own background."""

from abc import abstractmethod
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import count, islice, repeat
from pathlib import Path

import numpy as np

from regret._base.errors import InputError
from regret._base.seeding import generator
from regret._base.settings import check_switch
from regret._base.types import Array, Json
from regret._environments.traits import Env
from regret._spaces.images import channel_axis, sides
from regret.envs._backgrounds_colour import BLUE, Backdrop, Colour, found_backdrop, named_backdrop
from regret.envs._backgrounds_folder import Pictures, find_clips, read_bank, stamp_of
from regret.envs._backgrounds_waves import wave_bank
from regret.envs._control import Control
from regret.envs._noise import Noise
from regret.envs._procgen import Procgen
from regret.shifts._screen import is_rgb

_EPISODES, _STEPS = 8, 8  # Levels differ, and many games open in colours that they do not keep.


class Background(Noise):
    """Replaces each pixel that has the colour of the scene's background.

    Observations are RGB pictures [H, W, 3] or stacks of them [K, H, W, 3], oldest first, or the
    same with channels first. Applied straight after another background it replaces that one, so a
    test shift can change it.

    Args:
        color: [R, G, B] from 0 to 255, or a name; `blue` is any pixel whose blue exceeds its red
            and its green. Left out, it is found in random play.
        tolerance: How far each channel may be from `color`.
        opacity: Under 1, the scene's own or the replaced background shows through.
        severity: `opacity` is the severity.
    """

    _needs_colour = True

    def __init__(
        self,
        env: Env,
        grey: bool = False,
        *,
        color: str | Sequence[int] | None = None,
        tolerance: int = 0,
        opacity: float | None = None,
        severity: float | None = None,
        key: str | int | None = None,
    ) -> None:
        replaced = None
        if isinstance(env, Background) and self._replaces(env, severity, key):
            replaced, env = env, env.env
        super().__init__(env, severity, key)
        [share] = self._strength(opacity=opacity)
        self.opacity, self._run_seed = self._share("opacity", share, 1), 0
        self._under: Background | None = replaced if self.opacity < 1 else None
        self._own_share: float = (1 - self.opacity) * (self._under._own_share if self._under else 1)
        """The share of the scene's own background that is left."""
        check_switch("grey", grey)
        self.grey, space = grey, self._box
        if not (is_rgb(space) and space.is_bounded()):
            raise InputError(
                f"A background needs RGB pictures with bounds, but the environment shows {space}. "
                "Try key=screen, or a pixel task such as dmc/cartpole-balance-pixels."
            )
        self._axis, self.size = channel_axis(space.shape), sides(space.shape)
        self._stack = space.shape[0] if len(space.shape) == 4 else 1
        self._declare(space.low.min(), space.high.max(), space.low.dtype)
        self.backdrop: Backdrop = (
            replaced.backdrop
            if replaced and color is None and not tolerance
            else self._backdrop(color, self._count("tolerance", tolerance, 0))
        )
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

    def _backdrop(self, color: Colour | None, tolerance: int) -> Backdrop:
        if not self.changes:
            return Backdrop()
        core = self.unwrapped
        if color is None and isinstance(core, Control):
            color = BLUE  # Its sky and its floor, as the benchmarks have it.
        if color is None and isinstance(core, Procgen):
            if core.use_backgrounds:
                raise InputError(
                    "Procgen's backgrounds are pictures, with no one colour to replace. Switch "
                    "them off beneath the shift, with --test-arg use_backgrounds=false."
                )
            color = "black"
        played = self._seen(1 if color == BLUE else _EPISODES * _STEPS, longest=_STEPS)
        scenes = self._as_pixels(played[:: -max(len(played) // _EPISODES, 1)])
        if color is None:
            return found_backdrop(tolerance, scenes)
        return named_backdrop(color, tolerance, scenes)

    def _layered(self, rng: np.random.Generator) -> Iterator[Pictures]:
        """Its frames, over those of the background that shows through."""
        if self._under is None:
            return self._frames(rng)
        share = self.opacity / (1 - self._own_share) if self.opacity else 0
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

    def _compose(self, clean: Array, behind: Pictures) -> Array:
        scene = self._as_pixels(clean)
        behind = behind.reshape(scene.shape)
        shown: Array = _mixed(scene, behind, self._own_share) if self._own_share else behind
        if (space := self._declared).dtype != np.uint8:
            black, white = space.low.flat[0], space.high.flat[0]
            shown = self._cast(black + shown / 255 * (white - black), clean)
        covered = self.backdrop.covers(scene)[..., None]
        return np.moveaxis(
            np.where(covered, shown, np.moveaxis(clean, self._axis, -1)), -1, self._axis
        )

    def _as_pixels(self, clean: Array) -> Pictures:
        """With channels last, from 0 to 255."""
        scene, space = np.moveaxis(clean, self._axis, -1), self._declared
        if space.dtype != np.uint8:
            black, white = space.low.flat[0], space.high.flat[0]
            scene = np.rint((scene - black) / (white - black) * 255).clip(0, 255)
        return scene.astype(np.uint8, copy=False)


def _mixed(one: Pictures, other: Pictures, share: float) -> Pictures:
    """`share` of one, and the rest of the other."""
    return np.asarray(np.rint(share * one + (1 - share) * other), np.uint8)


class GaussianBackground(Background):
    """clip(255·N(0, 1), 0, 255) for each pixel and frame, and for each channel unless `grey`.

    >>> env = GaussianBackground(gym.make("CarRacing-v3"), grey=True)
    """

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
        color: str | Sequence[int] | None = None,
        tolerance: int = 0,
        opacity: float | None = None,
        severity: float | None = None,
        key: str | int | None = None,
    ) -> None:
        super().__init__(
            env, grey, color=color, tolerance=tolerance, opacity=opacity, severity=severity, key=key
        )
        if folder is None:
            raise InputError("This background needs a folder: add folder=PATH after its name.")
        check_switch("ood", ood)
        self.ood = ood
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
        color: str | Sequence[int] | None = None,
        tolerance: int = 0,
        opacity: float | None = None,
        severity: float | None = None,
        key: str | int | None = None,
    ) -> None:
        super().__init__(
            env, grey, color=color, tolerance=tolerance, opacity=opacity, severity=severity, key=key
        )
        check_switch("ood", ood)
        self.ood = ood

    def _frames(self, rng: np.random.Generator) -> Iterator[Pictures]:
        return _played(wave_bank(self.size, self.grey, self.ood, self._run_seed), rng)


def _played(bank: Pictures, rng: np.random.Generator) -> Iterator[Pictures]:
    return (bank[frame % len(bank)] for frame in count(int(rng.integers(len(bank)))))
