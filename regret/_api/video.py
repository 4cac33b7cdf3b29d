"""One episode side by side: in training, in the test, and with the retrained head."""

import io
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from gymnasium import spaces
from PIL import Image, ImageDraw, ImageFont

from regret._agent import Agent
from regret._base.errors import InputError, describe
from regret._base.seeding import episode_seeds, seeded
from regret._base.types import Array
from regret._environments.source import Source
from regret._environments.task import Task
from regret._environments.traits import Env
from regret._method.planning.plan import Plan
from regret._method.planning.probed import ProbedEnv
from regret._report import palette
from regret._values.evaluation import action_noise, draw_actions
from regret._values.rollouts import Rollouts

_MOST_FRAMES = 250
_PANEL, _CAPTION, _GAP = (320, 240), 24, 4
_MILLISECONDS, _SLOWEST, _LAST = 8_000, 400, 1_500


@dataclass(frozen=True)
class Camera:
    source: Source
    frame: Callable[[Env, Array], object]
    """From the environment and what it shows the agent."""


def cameras(plan: Plan) -> tuple[Camera, Camera]:
    """For training and the test. It stops if there is nothing to film."""
    with seeded(0, "video"):
        return _camera(plan.train), _camera(plan.test)


def video(plan: Plan, seed: int, own: Agent, retrained: Agent) -> bytes:
    """The seed's first scoring episode, as a GIF."""
    train, test = cameras(plan)
    takes = {"Training": (train, own), "Test": (test, own), "Retrained head": (test, retrained)}
    if not plan.options.has_test:
        del takes["Test"]

    def played(camera: Camera, agent: Agent) -> Iterator[tuple[Env, Array, float]]:
        task = Task(camera.source, seed, plan.greedy, plan.options.discount)
        return _episode(agent, task)

    takes = {title: take for title, take in takes.items() if take[1].decision is not None}
    lengths = [sum(1 for _ in played(*take)) for take in takes.values()]
    stride, films = math.ceil(max(lengths) / _MOST_FRAMES), []
    for (title, (camera, agent)), length in zip(takes.items(), lengths, strict=True):
        films.append([
            _panel(camera.frame(env, seen), f"{title}: return {earned:.4g}")
            for step, (env, seen, earned) in enumerate(played(camera, agent))
            if step % stride == 0 or step == length - 1
        ])  # fmt: skip
    return _gif(films)


def _camera(probed: ProbedEnv) -> Camera:
    """A screen is filmed as the agent sees it, since rendering would not show a shift of it."""
    space, draw = probed.probe.observation_space, probed.probe.traits.draw
    shape = space.shape or ()
    is_colour = isinstance(space, spaces.Box) and space.dtype == np.uint8 and shape[2:] == (3,)
    if is_colour and min(shape[:2]) >= 32:
        return Camera(probed.source, lambda env, seen: seen)
    arguments = probed.source.arguments | {"render_mode": "rgb_array"}
    reason = "its render() returns no picture"
    for source in (probed.source, replace(probed.source, arguments=arguments)):
        try:
            with source.opened() as env:
                env.reset(seed=0)
                if env.render_mode == "rgb_array" and np.asarray(env.render()).ndim == 3:
                    return Camera(source, lambda env, seen: env.render())
        except Exception as error:  # A factory need not take a render mode.
            reason = describe(error)
    if draw is not None and draw(probed.probe.observations[0]) is not None:
        return Camera(probed.source, lambda env, seen: draw(seen))
    raise InputError(
        f"--video cannot film {probed.source.label} ({reason}). Let it take "
        'render_mode="rgb_array", or leave out --video.'
    )


@torch.no_grad()
def _episode(agent: Agent, task: Task) -> Iterator[tuple[Env, Array, float]]:
    """At the start and after each step: the environment, its observation, the return so far."""
    assert agent.decision is not None
    (reset_seed,) = episode_seeds(task.seed, 1)
    with seeded(task.seed, "video"), task.open(1, agent.recognition.wrap) as (stepper,):
        rollouts = Rollouts([stepper], [reset_seed], agent.recognition)
        noise, earned, ended = [action_noise(reset_seed)], 0.0, False
        yield stepper.env, rollouts.observations[0], earned
        while not ended:
            step = rollouts.step(draw_actions(agent.decision, rollouts, noise, task))
            earned += task.discount ** (stepper.steps - 1) * step.rewards[0]
            ended = bool(step.ended)
            yield stepper.env, step.observations[0], earned


def _panel(frame: object, caption: str) -> Image.Image:
    picture = Image.fromarray(np.asarray(frame, np.uint8)).convert("RGB")
    zoom = min(most / side for most, side in zip(_PANEL, picture.size, strict=True))
    width, height = (max(round(zoom * side), 1) for side in picture.size)
    resample = Image.Resampling.NEAREST if zoom > 1 else Image.Resampling.BOX
    panel = Image.new("RGB", (max(width, _PANEL[1]) + _GAP, height + _CAPTION), "white")
    panel.paste(picture.resize((width, height), resample), (_GAP // 2, _CAPTION))
    ImageDraw.Draw(panel).text((_GAP, 3), caption, palette.INK, ImageFont.load_default(15))
    return panel


def _gif(films: list[list[Image.Image]]) -> bytes:
    """An episode that ends sooner stays on its last frame."""
    count, frames = max(map(len, films)), []
    size = sum(film[0].width for film in films), max(film[0].height for film in films)
    for moment in range(count):
        frame, left = Image.new("RGB", size, "white"), 0
        for film in films:
            frame.paste(film[min(moment, len(film) - 1)], (left, 0))
            left += film[0].width
        frames.append(frame.quantize(method=Image.Quantize.FASTOCTREE))
    durations = [min(_MILLISECONDS // count, _SLOWEST)] * (count - 1) + [_LAST]
    output = io.BytesIO()
    frames[0].save(
        output, "gif", save_all=True, append_images=frames[1:], duration=durations, loop=0
    )
    return output.getvalue()
