"""A bank of frames that is drawn, for those who have no videos."""

from functools import lru_cache

import numpy as np

from regret._base.seeding import generator
from regret.envs._backgrounds_folder import BANK_FRAMES, Pictures

_CLIPS, _WAVES = 4, 4


@lru_cache(maxsize=4)
def wave_bank(size: tuple[int, int], grey: bool, held_out: bool, seed: int) -> Pictures:
    """[N, H, W, 3]: a few clips, one after another."""
    rng = generator(seed, "waves", held_out)
    bank = np.concatenate([_clip(size, 1 if grey else 3, rng) for _ in range(_CLIPS)])
    return np.broadcast_to(bank, (*bank.shape[:-1], 3))


def _clip(size: tuple[int, int], channels: int, rng: np.random.Generator) -> Pictures:
    """A flat colour, plus plane waves that each have a direction, a speed and a colour."""
    frames = BANK_FRAMES // _CLIPS
    time, down, across = np.ogrid[:frames, 0 : 1 : size[0] * 1j, 0 : 1 : size[1] * 1j]
    clip = np.full((frames, *size, channels), rng.uniform(0.3, 0.7, channels), np.float32)
    for _ in range(_WAVES):
        speed, (vertical, horizontal) = rng.uniform(-0.05, 0.05), rng.uniform(-3, 3, 2)
        cycles = speed * time + vertical * down + horizontal * across + rng.random()
        clip += np.sin(2 * np.pi * cycles)[..., None] * rng.uniform(-0.2, 0.2, channels)
    return np.asarray(255 * clip.clip(0, 1), np.uint8)
