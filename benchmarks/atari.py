"""A published A3C agent in Pong: its split, its sweep and its dry run.

PIXEL_AGENTS names a folder with the weights, `agents.py` for the network and `splits.py` for the
cases. This file is also the program that is timed: `python atari.py split|plain`.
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
from functools import cache, partial, wraps
from pathlib import Path
from types import ModuleType
from typing import Any

from measured import OURS, Comparison, Ran, in_turns, python, timed

EPISODES, STEPS, BATCH = 600, 500, 16
_GAME = "--env=Pong-v4", f"--train-arg=max_episode_steps={STEPS}"


def split() -> Comparison:
    """`pong-negative` with default options and one seed, against episodes in a plain loop."""
    ours, plain = _side_by_side()
    facts = {key: ours[key] for key in ("verdict", "V_train", "V_test", "V_retrained", "V*")}
    return Comparison({OURS: ours["seconds"], "plain loop": plain["seconds"]}, facts)


def overhead() -> Comparison:
    """The same run, against its own emulator steps, encoder passes and fits."""
    ours = _ran("split")
    return Comparison({OURS: ours["seconds"], "bare": sum(ours["bare"].values())}, ours["bare"])


def sweep() -> Comparison:
    """The standard suite with default options, against a split for each of its rows."""
    with tempfile.TemporaryDirectory() as out:
        ran = _regret(
            "sweep", "--agent", *_agent(), *_GAME, f"--out={out}", "--json", "--workers=1"
        )
        jobs = json.loads(Path(out, "log.json").read_bytes())["runs"][-1]["jobs"]
    rows = json.loads(ran.output)["rows"]
    figures = {"rows": len(rows), "shifted rows": sum(row["severity"] > 0 for row in rows)}
    for job in jobs:
        kind = f"{job['job'].split()[0]}, s"
        figures[kind] = figures.get(kind, 0) + job["cpu_seconds"]
    figures |= {f"{row['shift']} {row['severity']}": row["verdict"] for row in rows}
    splits = len(rows) * _ran("split")["seconds"]
    return Comparison({OURS: ran.seconds, "a split a row": splits}, figures)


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
    """Counts what the run does, and then times the emulator and the encoder bare."""
    import torch

    from regret._agent import Recognition
    from regret._environments.stepping import Stepper
    from regret._method.work import repairing
    from regret._searches.regression import Regression

    counts, fitting = Counter[str](), list[float]()

    def watch(owner: Any, name: str, kind: str, size: Callable[..., int] | None = None) -> None:
        method = getattr(owner, name)

        @wraps(method)
        def watched(*arguments: Any, **options: Any) -> Any:
            if size:
                counts[kind] += 0 if fitting else size(*arguments)
                return method(*arguments, **options)
            fitting.append(time.process_time())
            try:
                return method(*arguments, **options)
            finally:
                counts[kind] += time.process_time() - fitting.pop()

        setattr(owner, name, watched)

    watch(Stepper, "play", "steps", lambda *_: 1)
    watch(Recognition, "encode", "passes", lambda _, rows, state: len(rows))
    watch(Regression, "fit", "fits")
    watch(repairing, "_fitted", "fits")
    found = _theirs("splits").CASES["pong-negative"].run()
    seconds, (steps, passes) = time.process_time(), (counts["steps"], counts["passes"])

    env, encoder = _theirs("splits").game("Pong-v4", 10**6), _theirs("agents").pong().recognition
    screens = torch.from_numpy(env.reset(seed=0)[0]).float().repeat(BATCH, 1, 1, 1)
    memory = encoder.initial_state(BATCH)
    with torch.no_grad():
        a_pass = timed(lambda: [encoder.step(screens, memory) for _ in range(200)]) / 200 / BATCH
    a_step = timed(lambda: [env.step(0)[1] for _ in range(800)]) / 800
    bare = {"emulator, s": steps * a_step, "encoder, s": passes * a_pass, "fits, s": counts["fits"]}
    return found | {"seconds": seconds, "bare": bare}


if __name__ == "__main__":
    print(json.dumps({"split": _split, "plain": _plain}[sys.argv[1]]()))
