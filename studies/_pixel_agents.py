"""Three published Atari agents. Their folder holds the weights, and `agents.py` their networks."""

from pathlib import Path

_A3C = "A3C", "value,logits,state"
PIXEL_AGENTS = {
    "pong-a3c": (*_A3C, "Pong-v4", 500),
    "breakout-a3c": (*_A3C, "Breakout-v4", 400),
    "pong-ppo": ("PongPPO", "probabilities", None, None),
}
"""The class, its outputs, the game and the steps of an episode. PongPPO has its own game."""


def pixel_agent(folder: Path, name: str) -> dict[str, object]:
    network, outputs, game, steps = PIXEL_AGENTS[name]
    script = folder / "agents.py"
    return {
        "agent": f"{script}:{network}",
        "weights": str(folder / f"{name}.safetensors"),
        "outputs": outputs,
        "train": game or f"{script}:two_frames",
        "train_arg": {"max_episode_steps": steps} if game else None,
    }
