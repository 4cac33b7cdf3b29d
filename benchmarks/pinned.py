"""Short runs of every kind, to show whether a change moves a number.

    python benchmarks/pinned.py before.json             # on the old code
    python benchmarks/pinned.py after.json before.json  # on the new; names what differs

Numbers repeat on one machine only, so none are committed.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import nn

import regret

SHORT = {"seeds": 1, "workers": 1, "preset": "quick"}
NEGATED = {"test_shift": "affine:scale=-1"}
PENDULUM = {"train": "Pendulum-v1", "train_arg": {"max_episode_steps": 40}, **NEGATED}


def runs() -> dict[str, dict[str, Any]]:
    torch.manual_seed(0)
    supplied = regret.Agent(nn.Sequential(nn.Linear(4, 16), nn.Tanh()), nn.Linear(16, 2))
    recurrent = regret.Agent(regret.Recurrent(nn.GRU(4, 8)), nn.Linear(8, 2))
    sac = {"learner": "sac:warm_up=60,hidden=32,encoder_hidden=32", "steps": 200, "head_steps": 200}
    return {
        "exact": {"train": "KeyDoorTrain", "test": "KeyDoorTest"},
        "discrete": {"train": "CartPole-v1", "test_shift": "noise:std=0.1"},
        "box": PENDULUM,
        "sac": PENDULUM | sac,
        "supplied": {"train": "CartPole-v1", "agent": supplied, "optimal": 500, **NEGATED},
        "recurrent": {"train": "CartPole-v1", "agent": recurrent, "optimal": 500, **NEGATED},
    }


def measure() -> Iterator[tuple[str, Any]]:
    for name, options in runs().items():
        for protocol in ("paper", "tight"):
            data = regret.decompose(**options, **SHORT, protocol=protocol).to_dict()
            for part in ("seeds", "curves"):
                yield f"{name}, {protocol}: {part}", data[part]


if __name__ == "__main__":
    now = dict(measure())
    Path(sys.argv[1]).write_text(json.dumps(now, indent=1))
    if sys.argv[2:]:
        before = json.loads(Path(sys.argv[2]).read_text())
        differing = [key for key in before if now[key] != before[key]]
        print("\n".join(f"Differs: {key}" for key in differing) or "All the same.")
        sys.exit(bool(differing))
