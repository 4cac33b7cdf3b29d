"""A published A3C agent in Pong: its split, its sweep and its dry run.

PIXEL_AGENTS names a folder with the weights, `agents.py` for the network and `splits.py` for the
cases. This file is also the program that is timed: `python atari.py split|sweep|plain`.
"""

import importlib
import json
import os
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

from measured import OURS, Comparison, Ran, in_turns, python

EPISODES, STEPS = 600, 500
_GAME = "--env=Pong-v4", f"--train-arg=max_episode_steps={STEPS}"


def split() -> Comparison:
    """`pong-negative` with default options and one seed, against episodes in a plain loop."""
    ours, plain = _side_by_side()
    facts = {key: ours[key] for key in ("verdict", "V_train", "V_test", "V_retrained", "V*")}
    return Comparison({OURS: ours["seconds"], "plain loop": plain["seconds"]}, facts)


def overhead() -> Comparison:
    """The same run, against its own emulator steps, encoder passes and fits."""
    ours = _ran("split")
    bare = {part: ours["bare"][part] for part in ("emulator, s", "encoder, s", "fits, s")}
    return Comparison({OURS: ours["seconds"], "bare": sum(bare.values())}, bare)


def sweep() -> Comparison:
    """The standard suite with default options, against a split for each of its rows."""
    ours = _ran("sweep")
    splits = len(ours["verdicts"]) * _ran("split")["seconds"]
    figures = ours["jobs"] | {f"bare {part}": each for part, each in ours["bare"].items()}
    return Comparison({OURS: ours["seconds"], "a split a row": splits}, figures | ours["verdicts"])


def dry_run() -> Comparison:
    def seconds(*arguments: str) -> float:
        return _regret(*arguments, *_GAME).seconds

    shifted = "--test-shift=affine:scale=-1,offset=255", "--dry-run"
    ours = partial(seconds, "decompose", "--agent", *_agent(), *shifted)
    inspect = partial(seconds, "inspect", *_agent(), "--episodes=2")
    return Comparison(in_turns({OURS: ours, "inspect": inspect}, 3))


def _side_by_side() -> list[dict[str, Any]]:
    """On a core each, so that a slow spell of the machine falls on both."""
    with ThreadPoolExecutor() as pool:
        return [*pool.map(_ran, ("split", "plain"))]


@cache
def _ran(program: str) -> dict[str, Any]:
    return json.loads(python(__file__, program).output.splitlines()[-1])


def _folder() -> Path:
    if "PIXEL_AGENTS" not in os.environ:
        raise SystemExit("Set PIXEL_AGENTS to the folder that benchmarks/atari.py describes.")
    return Path(os.environ["PIXEL_AGENTS"]).resolve()


def _agent() -> list[str]:
    weights = _folder() / "pong-a3c.safetensors"
    return [f"{_folder()}/agents.py:A3C", f"--weights={weights}", "--outputs=value,logits,state"]


def _regret(*arguments: str) -> Ran:
    return python("-m", "regret", *arguments)


def _theirs(name: str) -> ModuleType:
    sys.path.insert(0, str(_folder()))
    return importlib.import_module(name)


def _plain() -> dict[str, Any]:
    """One environment and one observation at a time, as the agent's owner would play it."""
    import torch
    from safetensors.torch import load_file

    network, env = _theirs("agents").A3C(6), _theirs("splits").game("Pong-v4", STEPS)
    network.load_state_dict(load_file(_folder() / "pong-a3c.safetensors"))
    env.reset(seed=0)  # Only once, since a seeded reset loads the ROM.
    with torch.no_grad():
        for _ in range(EPISODES):
            (screen, _), state, ended = env.reset(), torch.zeros(1, 256), False
            while not ended:
                _, logits, state = network(torch.from_numpy(screen)[None].float(), state)
                screen, _, *ends, _ = env.step(int(logits.softmax(-1).multinomial(1)))
                ended = any(ends)
    return {"seconds": time.process_time()}


def _split() -> dict[str, Any]:
    return _beside_bare(_theirs("splits").CASES["pong-negative"].run)


def _sweep() -> dict[str, Any]:
    import regret

    def run() -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as out:
            rows = regret.sweep(
                "Pong-v4",
                train_arg={"max_episode_steps": STEPS},
                agent=f"{_folder()}/agents.py:A3C",
                weights=str(_folder() / "pong-a3c.safetensors"),
                outputs="value,logits,state",
                out=out,
                workers=1,
            ).to_dict()["rows"]
            jobs = json.loads(Path(out, "log.json").read_bytes())["runs"][-1]["jobs"]
        by_kind = Counter[str]()
        for job in jobs:
            by_kind[f"{job['job'].split()[0]}, s"] += job["cpu_seconds"]
        verdicts = {f"{row['shift']} {row['severity']}": row["verdict"] for row in rows}
        return {"verdicts": verdicts, "jobs": by_kind}

    return _beside_bare(run)


def _beside_bare(run: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    from bare import Bare

    bare = Bare(_theirs("splits").game("Pong-v4", STEPS), _theirs("agents").pong().recognition)
    return run() | {"seconds": time.process_time() - bare.spent, "bare": bare.seconds()}


if __name__ == "__main__":
    print(json.dumps({"split": _split, "sweep": _sweep, "plain": _plain}[sys.argv[1]]()))
