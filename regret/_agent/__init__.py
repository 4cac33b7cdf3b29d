"""ρ, π, freezing and the default networks. Nothing here steps an environment."""

from regret._agent.agent import Agent, Decision, Recognition, as_batch

__all__ = ["Agent", "Decision", "Recognition", "as_batch"]
