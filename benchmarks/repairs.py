"""What the repairs win back for two published Atari agents, as in docs/repairs.md.

    python benchmarks/repairs.py FOLDER pong|breakout [SHIFT ...]

FOLDER holds the weights, `agents.py` with their networks, and `splits.py` with the games.
"""

import importlib
import json
import sys
import time
from functools import partial

import numpy as np

from regret import Agent
from regret._environments.shift import resolve_shift
from regret._environments.source import resolve
from regret._environments.task import Task
from regret._pairs import collect_pairs
from regret._repairs import REPAIRS, RepairProblem
from regret._spaces.actions import actions_of
from regret._values.evaluation import episode_returns

GAMES = {"pong": ("Pong-v4", 500), "breakout": ("Breakout-v4", 400)}
NAMES = "color grayscale contrast brightness affine noise mask blur occlusion translation"
NAMES += " gaussian-background wave-background"
SHIFTS = ["translation:right=4,down=4", *(f"{name}:severity=0.5" for name in NAMES.split())]
PAIRS, EPISODES = 2400, 12
ENOUGH, ENOUGH_OF_DENOISER = 0.95, 0.7  # Agreements that end the fitting.


def played(agent, task):
    """The mean return and its standard error."""
    with task.open(EPISODES) as envs:
        returns = np.asarray(episode_returns(agent, task, envs, range(EPISODES)))
    return [round(returns.mean(), 2), round(returns.std(ddof=1) / EPISODES**0.5, 2)]


def measured(agent, train, test):
    """Fits in order until one agrees well enough, and plays only the one that agrees best."""
    with train.open(1) as (env,):
        actions = actions_of(env.actions.space)
    pairs = collect_pairs(agent, train, test, PAIRS)
    problem, fitted = RepairProblem(agent=agent, pairs=pairs, actions=actions), []
    start = time.process_time()
    for repair in REPAIRS.values():
        if repair.applies(problem) and (repaired := repair.fit(problem)):
            fitted.append(repaired)
            if repaired.agreement >= (ENOUGH_OF_DENOISER if repair.name == "denoiser" else ENOUGH):
                break
    seconds, best = time.process_time() - start, max(fitted, key=lambda each: each.agreement)
    return {
        "shifted": played(agent, test),
        "repaired": played(Agent(best.recognition, agent.decision), test),
        "by": best.name,
        "weights": best.weights,
        "unrepaired": round(problem.unrepaired, 2),
        "agreements": {each.name: round(each.agreement, 2) for each in fitted},
        "seconds": round(seconds),
    }


def main(folder, name, *shifts):
    """A shift is a built-in one, or the name of a function of the screen in `splits.py`."""
    sys.path.insert(0, folder)
    agents, splits = map(importlib.import_module, ("agents", "splits"))
    agent, game = getattr(agents, name)(), partial(splits.game, *GAMES[name])
    agent.recognition.freeze()
    train = Task(resolve(game))
    print(json.dumps({"in training": played(agent, train)}), flush=True)
    for shift in shifts or SHIFTS:
        own = getattr(splits, shift, None)
        make = partial(game, own) if own else lambda shift=shift: resolve_shift(shift)(game())
        row = measured(agent, train, Task(resolve(make)))
        print(json.dumps({"shift": shift, **row}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
