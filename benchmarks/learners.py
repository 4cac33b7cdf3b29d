"""The fast PPO beside skrl's own, in results and in CPU time. It prints a Markdown table."""

import os

import regret

SHARED = {"seeds": 3, "preset": "standard", "protocol": "paper", "workers": 1}
MAZE = {"train": "KeyDoorTrain", "test": "KeyDoorTest"}
RUNS = {
    "CartPole-v1": ("V_train", {"train": "CartPole-v1", "optimal": 500}),
    "Maze, Identity": ("GR", MAZE | {"prefilter": "Identity"}),
    "Maze, HideColors": ("GR", MAZE | {"prefilter": "HideColors"}),
}


def cpu_seconds() -> float:
    return sum(os.times()[:4])


if __name__ == "__main__":
    print("| Task | Learner | Measure | Seeds 0, 1, 2 | Mean | CPU seconds |\n" + "|---" * 6 + "|")
    for name, (measure, options) in RUNS.items():
        for learner in ("ppo", "skrl"):
            started = cpu_seconds()
            result = regret.decompose(**options, **SHARED, learner=learner)
            each = ", ".join(f"{seed[measure]:.3g}" for seed in result.to_dict()["seeds"])
            mean, spent = result.summary[measure]["mean"], cpu_seconds() - started
            cells = name, f"`{learner}`", measure, each, f"{mean:.3g}", f"{spent:.0f}"
            print(f"| {' | '.join(cells)} |", flush=True)
