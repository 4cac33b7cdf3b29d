"""Vector tasks: a head beside Rejax's, and evaluation beside the environment's own cost."""

import json
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import gymnasium as gym
import torch
import with_regret
from measured import OURS, SCRATCH, Comparison, in_turns, python, timed
from workloads import WORKLOADS, new_agent

from regret._base.progress import Progress
from regret._base.settings import PPO
from regret._learning.fit import Budget
from regret._learning.train import train_head
from regret._values.evaluation import action_noise, draw_actions
from regret._values.evaluator import Evaluator
from regret._values.rollouts import Rollouts

_REJAX = ("rejax==0.1.3", "gymnax==1.1.0", "jax==0.10.2")
_STEPS = 2**20
_HEAD = next(each for each in WORKLOADS if each.name == "vector-head")


def beside_rejax() -> Comparison:
    """Thirteen times a head's usual budget, so that compiling does not decide it."""
    settings = _HEAD.plan.preset.learner
    assert isinstance(settings, PPO)
    if not (packages := SCRATCH / "jax").exists():  # They need an older Gymnasium.
        subprocess.run(
            [sys.executable, "-m", "pip", "install", "-qt", packages, *_REJAX], check=True
        )
    same = {
        "num_envs": settings.envs,
        "num_steps": settings.rollout,
        "num_epochs": settings.epochs,
        "num_minibatches": settings.minibatches,
        "total_timesteps": _STEPS,
        "eval_freq": _STEPS,
        "agent_kwargs": {
            "hidden_layer_sizes": _HEAD.plan.preset.network.head,
            "activation": "tanh",
        },
    }

    def with_rejax() -> float:
        ran = python("benchmarks/with_rejax.py", json.dumps(same), path=packages)
        return float(ran.output)

    def here() -> None:
        with ExitStack() as stack:
            advance = with_regret.prepare(_HEAD, stack, _STEPS)
            for _ in range(_STEPS // settings.batch):
                advance()

    return Comparison(in_turns({OURS: partial(timed, here), "rejax": with_rejax}, 1))


def evaluation() -> Comparison:
    """CartPole steps in one batch, which the others cannot."""
    others = {f"{name}, ratio": _evaluation(name).ratio for name in ("Acrobot-v1", "Pendulum-v1")}
    return _evaluation("CartPole-v1")._replace(figures=others)


def _evaluation(name: str) -> Comparison:
    """A head of the default shape, once trained. Bare stepping replays the same episodes."""
    workload = replace(_HEAD, options={"train": name})
    agent = new_agent(workload, plan := workload.plan)
    evaluation = plan.train.evaluation(0, plan.preset.episodes, greedy=False, device="cpu").value
    with Evaluator(evaluation, agent.recognition) as evaluator, gym.make(name) as env:
        head = plan.heads.continued("paper", agent)
        train_head(head, plan.preset.learner, evaluator, Budget(40_000), Progress())
        episodes = {}
        with torch.no_grad(), evaluation.task.open(1) as copies:
            for seed in evaluation.seeds("score"):
                rollouts, noise = Rollouts(copies, [seed], agent.recognition), [action_noise(seed)]
                episodes[seed], ended = [], False
                while not ended:
                    drawn = draw_actions(head.decision, rollouts, noise, evaluation.task)
                    episodes[seed].append(rollouts.actions.for_env(drawn[0]))
                    ended = bool(rollouts.step(drawn).ended)

        def evaluated() -> float:
            return timed(partial(evaluator.returns, head.decision, "score"))

        def bare() -> None:
            for seed, actions in episodes.items():
                env.reset(seed=seed)
                for action in actions:
                    env.step(action)

        return Comparison(in_turns({OURS: evaluated, "bare": partial(timed, bare)}, 7))
