"""The speed of SAC's update on one thread, for each metric-learning method."""

import time
from dataclasses import replace

from regret._base.seeding import seeded
from regret._base.settings import SAC
from regret._environments.source import resolve
from regret._environments.task import Task
from regret._learning.sac.agents import sac_agent
from regret._learning.sac.trainer import SACTrainer
from regret.envs._control_presets import presets
from regret.objectives import OBJECTIVES, Objective

UPDATES = 200


def updates_per_second() -> dict[str, float]:
    """Per second of CPU time, with DeepMind Control's `standard` networks for states.

    Each is the best of five rounds, taken in turns, since a round is shorter than a slow spell.
    """
    settings = presets(pixels=False)["standard"].learner
    assert isinstance(settings, SAC)
    rounds = [{name: _rate(each, settings) for name, each in OBJECTIVES.items()} for _ in range(5)]
    return {name: max(rates[name] for rates in rounds) for name in OBJECTIVES}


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
