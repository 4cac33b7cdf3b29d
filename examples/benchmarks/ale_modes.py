"""Atari's Freeway in another game mode and difficulty, seen through the console's memory."""

import regret

STUDY = regret.Study(
    train="ALE/Freeway-v5",
    # An eighth of a game, with long actions. At this budget the agent does not yet learn.
    train_arg={"obs_type": "ram", "frameskip": 16, "max_num_frames_per_episode": 1024},
    test={"mode 1, difficulty 1": {"test_arg": {"mode": 1, "difficulty": 1}}},
    learner="ppo:envs=4,rollout=32,minibatches=2,discount=0.9",
    seeds=1,
    steps=3072,
    head_steps=1024,
    episodes=8,
    search=["paper"],
    control="none",
)

if __name__ == "__main__":
    print(STUDY.run())
