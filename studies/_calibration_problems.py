"""Agents and shifts for which the three shares of the drop are known.

Each step shows a board of 3×3 cells with a red target and a green decoy, and the right action is
the target's column. Boards are drawn independently from a finite set, so memory is of no use, and
the best policy behind any view of the board is found by counting.
"""

import itertools
import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from torch import Tensor, nn

from regret import Agent

Floats = NDArray[np.float64]

SIDE, CELL_PIXELS, STEPS, FEATURES = 3, 6, 25, 48
RED, GREEN, BLUE = range(3)
HAZARD = 0.25
"""In `survive`, the chance that a wrong action ends the episode."""
_SEEN_ABOVE = 0.4
"""The encoder's first layer is blind to anything darker."""
_MARGIN = 4.0
"""The lead of the right logit that the head is fitted to. It then errs once in about 30 steps."""

_LEVELS = range(SIDE**2), range(SIDE**2), (0.7, 0.8, 0.9, 1.0), range(4)
_TARGET, _DECOY, _BRIGHTNESS, _DIE = map(np.array, zip(*itertools.product(*_LEVELS), strict=True))
"""For each of the N boards. The die shows nowhere, and decides when a shift acts."""
_RIGHT = _TARGET % SIDE


def _boards() -> Floats:
    """[N, row, column, colour]"""
    cells = np.eye(SIDE**2)
    colours = cells[_TARGET] * _BRIGHTNESS[:, None], 0.8 * cells[_DECOY], 0 * cells[_DECOY]
    return np.stack(colours, -1).reshape(-1, SIDE, SIDE, 3)


def _mixed(*rows: tuple[float, float, float]) -> Callable[[Floats], Floats]:
    """Each row is what red, green or blue turns into."""
    return lambda boards: boards @ np.array(rows)


def _when(
    flags: NDArray[np.bool_], change: Callable[[Floats], Floats]
) -> Callable[[Floats], Floats]:
    return lambda boards: np.where(flags[:, None, None, None], change(boards), boards)


_recolour = _mixed((0, 0, 1), (0, 1, 0), (0, 0, 1))
_hide = _mixed((0, 0, 0), (0, 1, 0), (0, 0, 0))
_CHANGES: dict[str, Callable[[Floats], Floats]] = {
    "tint": lambda boards: boards + np.array([0, 0, 0.5]),
    "mirror": lambda boards: boards[:, :, ::-1],
    "transpose": lambda boards: boards.swapaxes(1, 2),
    "rewire": lambda boards: boards,  # It changes what the actions do.
    "recolour": _recolour,
    "recolour top": _when(_TARGET < SIDE, _recolour),
    "swap colours": _mixed((0, 1, 0), (1, 0, 0), (0, 0, 1)),
    "dim": lambda boards: 0.35 * boards,
    "flicker": _when(_DIE < 2, _hide),
    "blink": _when(_DIE < 1, _hide),
    "red decoy": lambda boards: _mixed((1, 0, 0), (1, 0, 0), (0, 0, 1))(boards).clip(max=0.7),
    "hide": _hide,
    "blackout": lambda boards: 0 * boards,
}

CASES = (
    # The shift loses nothing: some agent does as well as before.
    ("narrow", "tint"),
    ("narrow", "mirror"),
    ("narrow", "transpose"),
    ("narrow", "rewire"),
    ("narrow", "recolour"),
    ("narrow", "dim"),
    ("narrow", "swap colours"),
    ("wide", "recolour"),
    ("wide", "swap colours"),
    ("narrow", "recolour + rewire"),
    # It loses something.
    ("narrow", "flicker"),
    ("narrow", "blink + recolour"),
    ("narrow", "blink + recolour top + mirror"),
    ("wide", "blink + mirror"),
    ("narrow", "red decoy + mirror"),
    # It loses everything.
    ("narrow", "blackout"),
    ("narrow", "hide + rewire"),
    ("wide", "hide"),
)
"""An encoder and a shift. A narrow encoder reads red alone, and a wide one every colour."""


@cache
def _observations(shift: str, pictures: bool) -> NDArray[Any]:
    boards = _boards()
    for name in filter(None, shift.split(" + ")):
        boards = _CHANGES[name](boards)
    if not pictures:
        return boards.reshape(len(boards), -1).astype(np.float32)
    return (255 * boards).round().astype(np.uint8).repeat(CELL_PIXELS, 1).repeat(CELL_PIXELS, 2)


def _right_actions(shift: str) -> NDArray[np.intp]:
    return np.asarray((_RIGHT + ("rewire" in shift)) % SIDE)


class Board(gym.Env[NDArray[Any], int]):
    """`score` pays 1 for each right action. `survive` pays 1 a step, until a wrong one ends it.

    `info` has the true state. Lists and Python's generator keep a step to a microsecond or two.
    """

    def __init__(self, task: str, pictures: bool, shift: str = "") -> None:
        self._survive, self._rng = task == "survive", random.Random(0)
        self._shown, self._right = _observations(shift, pictures), _right_actions(shift).tolist()
        first = self._shown[0]
        self.observation_space = spaces.Box(0, 255 if pictures else 1, first.shape, first.dtype)
        self.action_space = spaces.Discrete(SIDE)  # type: ignore[assignment]
        self._board = self._time = 0

    def reset(
        self, *, seed: int | None = None, options: object = None
    ) -> tuple[NDArray[Any], dict[str, Any]]:
        if seed is not None:
            self._rng.seed(seed)
        self._time = 0
        return self._next()

    def step(self, action: int) -> tuple[NDArray[Any], float, bool, bool, dict[str, Any]]:
        right, unlucky = bool(action == self._right[self._board]), self._rng.random() < HAZARD
        ended = self._survive and unlucky and not right
        self._time += 1
        shown, info = self._next()
        return shown, float(self._survive or right), ended, self._time == STEPS, info

    def _next(self) -> tuple[NDArray[Any], dict[str, Any]]:
        self._board = int(self._rng.random() * len(self._right))
        return self._shown[self._board].copy(), _STATES[self._board].copy()


_STATES = [
    {"target_row": t // SIDE, "target_column": t % SIDE, "decoy_column": d % SIDE}
    for t, d in zip(_TARGET.tolist(), _DECOY.tolist(), strict=True)
]


class Values(NamedTuple):
    """True expected returns: the agent's, and the best with its encoder and with any."""

    worst: float
    train: float
    test: float
    retrained: float
    repaired: float

    def shares(self) -> dict[str, float]:
        head = min(self.retrained, self.train)
        any_agent = min(max(self.repaired, head), self.train)
        gaps = {
            "drop": self.train - self.test,
            "drop_head": head - self.test,
            "drop_encoder": any_agent - head,
            "drop_unrecovered": self.train - any_agent,
        }
        return {key: gap / (self.train - self.worst) for key, gap in gaps.items()}


@dataclass(frozen=True)
class Problem:
    encoder: str
    shift: str
    pictures: bool
    task: str
    set_aside: bool

    @property
    def name(self) -> str:
        return f"{'pictures' if self.pictures else 'vectors'}, {self.encoder}: {self.shift}"

    def options(self) -> dict[str, Any]:
        """All that a measurement is told."""
        train = partial(Board, self.task, self.pictures)
        agent = Agent(*_networks(self.encoder, self.pictures))
        return {"train": train, "test": partial(train, self.shift), "agent": agent}

    @cached_property
    def truth(self) -> Values:
        encoder, head = _networks(self.encoder, self.pictures)
        clean, shown = (_observations(shift, self.pictures) for shift in ("", self.shift))
        right = _right_actions(self.shift)

        def accuracy(observations: NDArray[Any], right: NDArray[np.intp]) -> float:
            policy = head(encoder(torch.tensor(observations).float())).softmax(-1).numpy()
            return float(policy[np.arange(len(right)), right].mean(dtype=float))

        with torch.no_grad():
            # The later layers are one-to-one on the boards, and would only add rounding.
            first_layer = encoder[:-2](torch.tensor(shown).float()).numpy().round(3)
            own = accuracy(clean, _RIGHT), accuracy(shown, right)
        best = (best_accuracy(view, right) for view in (first_layer, shown))
        return Values(*map(self._value, (1 / SIDE, *own, *best)))

    def _value(self, accuracy: float) -> float:
        if self.task == "score":
            return STEPS * accuracy
        return sum((1 - HAZARD * (1 - accuracy)) ** step for step in range(STEPS))


def best_accuracy(views: NDArray[Any], right: NDArray[np.intp]) -> float:
    """Among boards that look the same, the best policy plays the commonest right action."""
    kinds: dict[bytes, int] = {}
    counts = np.zeros((len(views), SIDE))
    for view, action in zip(views, right, strict=True):
        counts[kinds.setdefault((view + 0).tobytes(), len(kinds)), action] += 1
    return float(counts.max(-1).sum() / len(views))


def problems() -> dict[str, Problem]:
    """Each case on vectors and on pictures, one under each task. Every third case is set aside."""
    found = [
        Problem(*case, pictures, ("score", "survive")[(place + pictures) % 2], place % 3 == 2)
        for place, case in enumerate(CASES)
        for pictures in (False, True)
    ]
    return {problem.name: problem for problem in found}


class _Pixels(nn.Module):
    def forward(self, pictures: Tensor) -> Tensor:
        return pictures.permute(0, 3, 1, 2) / 255


@cache
def _networks(kind: str, pictures: bool) -> tuple[nn.Sequential, nn.Linear]:
    """A layer that detects colours in each cell, a random layer, and a head by ridge regression."""
    read = torch.eye(3)[[RED] if kind == "narrow" else [RED, GREEN, BLUE]]
    width = SIDE**2 * len(read)
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(0)
        mixing, head = nn.Linear(width, FEATURES), nn.Linear(FEATURES, SIDE)
        nn.init.normal_(mixing.weight)
        first: nn.Conv2d | nn.Linear
        if pictures:
            first = nn.Conv2d(3, len(read), CELL_PIXELS, CELL_PIXELS)
            first.weight.copy_(read[..., None, None] / CELL_PIXELS**2)
            front = [_Pixels(), first, nn.ReLU(), nn.Flatten()]
        else:
            first = nn.Linear(SIDE**2 * 3, width)
            first.weight.copy_(torch.kron(torch.eye(SIDE**2), read))
            front = [first, nn.ReLU()]
        assert first.bias is not None
        first.bias.fill_(-_SEEN_ABOVE)
        encoder = nn.Sequential(*front, mixing, nn.Tanh())
        features = encoder(torch.tensor(_observations("", pictures)).float()).double()
        logits = _MARGIN * torch.eye(SIDE).double()[_RIGHT]
        inputs = nn.functional.pad(features, (0, 1), value=1.0)
        gram = inputs.T @ inputs + torch.eye(FEATURES + 1)
        fitted = torch.linalg.solve(gram, inputs.T @ logits).T
        head.weight.copy_(fitted[:, :-1])
        head.bias.copy_(fitted[:, -1])
    return encoder, head
