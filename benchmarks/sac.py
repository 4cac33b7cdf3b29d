"""The speed of SAC's update on one thread, for each metric-learning method."""

import json
import time
from dataclasses import replace

from measured import RELEASE, TODAY, Comparison, python

from regret._base.seeding import seeded
from regret._base.settings import SAC
from regret._environments.source import resolve
from regret._environments.task import Task
from regret._learning.sac.agents import sac_agent
from regret._learning.sac.trainer import SACTrainer
from regret.envs._control_presets import presets
from regret.objectives import OBJECTIVES, Objective

UPDATES = 200


def beside_the_release() -> Comparison:
    """The ratio is that of plain SAC, which `decompose` runs unless it is given an objective."""
    script = "import json, sac; print(json.dumps(sac.updates_per_second()))"

    def rates(tree: str) -> dict[str, float]:
        return dict(json.loads(python(tree, "-c", script, folder="benchmarks").output))

    rounds = [{tree: rates(tree) for tree in (TODAY, RELEASE)} for _ in range(5)]
    # A round is shorter than a shared host's slow spells, so medians of five are still noisy.
    seconds = {
        name: {tree: 1 / max(each[tree][name] for each in rounds) for tree in rounds[0]}
        for name in OBJECTIVES
    }
    figures = {f"{name}, updates a second": 1 / each[TODAY] for name, each in seconds.items()}
    figures |= {f"{name}, ratio": each[RELEASE] / each[TODAY] for name, each in seconds.items()}
    return Comparison(2, seconds["none"], figures)


def updates_per_second() -> dict[str, float]:
    """Per second of CPU time, with DeepMind Control's `standard` networks for states."""
    settings = presets(pixels=False)["standard"].learner
    assert isinstance(settings, SAC)
    return {name: _rate(objective, settings) for name, objective in OBJECTIVES.items()}


def _rate(objective: Objective, settings: SAC) -> float:
    # The updates owed for the warm-up come in one run, with no environment step between them.
    settings = replace(settings, warm_up=2 * UPDATES)
    task = Task(resolve("Pendulum-v1").changed(None, "gaussian-dimensions"))
    with seeded(0, "benchmark"), task.open(settings.envs) as envs:
        env = envs[0].env
        agent = sac_agent(env.observation_space.shape, envs[0].actions, settings, objective)
        trainer = SACTrainer(agent, envs, settings, objective, seed=0)
        while not trainer.updates:
            trainer.advance(0)
        first, started = trainer.updates, time.process_time()
        while trainer.updates < first + UPDATES:
            trainer.advance(0)
        return (trainer.updates - first) / (time.process_time() - started)
