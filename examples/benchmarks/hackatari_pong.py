"""Pong against HackAtari's opponent who waits after each return, seen through the RAM."""

import gymnasium as gym

import regret


def pong(modifications=()):
    from hackatari import HackAtari

    game = HackAtari("ALE/Pong-v5", list(modifications), obs_mode="ori")
    memory = gym.spaces.Box(0, 255, (128,), "uint8")
    env = gym.wrappers.TransformObservation(game, lambda _: game.get_ram(), memory)
    return gym.wrappers.TimeLimit(env, 200)


STUDY = regret.Study(
    train=pong,
    test={"lazy opponent": {"test_arg": {"modifications": ["lazy_enemy"]}}},
    # Enough to see it run. At this budget the agent does not yet learn.
    learner="ppo:envs=2,rollout=64",
    seeds=1,
    steps=1024,
    head_steps=512,
    episodes=4,
    search=["paper"],
    control="none",
)

if __name__ == "__main__":
    print(STUDY.run())
