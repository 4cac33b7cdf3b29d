"""One fixed list of actions wins Pong's point from every unseen start.

The ball always arrives at the same height, only at different times. So a paddle that goes there
and then quivers, up and down in turn, plays the winning shot whenever the ball comes. That takes
nothing but a clock, so a head on JustCounter's features can do it.
"""

import numpy as np
import torch
from torch import Tensor, nn

import regret
from regret import Result
from regret.envs import OnePointPong
from regret.exhibits import Cell, Symbol, Table
from regret.studies._comparison import per_seed

_WAIT, _UP, _DOWN = 0, 2, 3
SHOT = (*[_WAIT] * 14, *[_DOWN] * 5, _UP, _UP, _WAIT, *[_UP, _DOWN] * 10, _UP)
"""A beam search over all 21 starts at once found it. After it, the paddle waits."""

_FITTING_STEPS = 1_000


def play(env: OnePointPong) -> tuple[Tensor, Tensor, float]:
    """What was shown and done at each step of the shot, and its return."""
    shown, done, reward, ended = [env.reset(seed=0)[0]], list[int](), 0.0, False
    while not ended:
        done.append(SHOT[len(done)] if len(done) < len(SHOT) else _WAIT)
        observation, reward, terminated, truncated, _ = env.step(done[-1])
        shown.append(observation)
        ended = terminated or truncated
    return torch.tensor(np.array(shown[:-1])).float(), torch.tensor(done), reward


def taught_regret(encoder: nn.Module, size: str, episodes: int, seed: int) -> float:
    """From unseen starts, for a head of the agent's own shape that is fitted to the shot."""
    shown, done, _ = play(OnePointPong(size, null_actions=(1, 1)))
    with torch.no_grad():
        features = encoder(shown)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        hidden = nn.Linear(features.shape[1], 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh()
        scaler = nn.BatchNorm1d(features.shape[1], momentum=1.0, affine=False)
        head = nn.Sequential(scaler, *hidden, nn.Linear(64, 6))
    scaler(features)
    optimizer = torch.optim.Adam(head.eval().parameters(), 0.01)
    for _ in range(_FITTING_STEPS):
        optimizer.zero_grad()
        torch.autograd.backward(nn.functional.cross_entropy(head(features), done))
        optimizer.step()
    agent, game = regret.Agent(encoder, head), "PongUnseenStarts"
    returns = regret.evaluate(agent, game, episodes=episodes, seed=seed, env_arg={"size": size})
    return float(1 - returns.mean()) / 2


def facts(result: Result) -> dict[str, object]:
    run = result.findings
    if (run.agent, run.test) != ("JustCounter", "unseen starts"):
        return {}
    size = "paper" if run.settings.preset == "paper" else "small"
    encoders = {s.seed: result.retrained_agent(s.seed).cpu() for s in run.seeds}
    episodes = run.settings.others["episodes"]
    found = [taught_regret(own.recognition, size, episodes, seed) for seed, own in encoders.items()]
    return {"taught": found}


def table(result: Result) -> Table:
    run = result.findings
    columns = (
        [seed.seed for seed in run.seeds],
        per_seed(result, "GR"),
        per_seed(result, "GR_rec", "_paper"),
        per_seed(result, "GR_rec"),
        (run.facts or {})["taught"],
    )
    rows: list[list[Cell]] = [list(row) for row in zip(*columns, strict=True)]
    header = ["Seed", Symbol("GR"), "Continued head", "Best searched head", "Taught head"]
    caption = (
        "JustCounter from unseen starts: the regret of heads on each frozen encoder. The taught "
        "head copies one fixed list of actions. Each is an upper bound on GR_rec."
    )
    return Table(header, rows, caption)
