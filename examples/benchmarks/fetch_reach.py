"""Fetch's arm reaches for a goal that it is shown 10 cm off. Needs the extra `zoo`."""

import regret

STUDY = regret.Study(
    train="FetchReachDense-v4",
    test={"goal misplaced": {"test_shift": "affine:scale=1,offset=0.1,key=desired_goal"}},
    learner="ppo:envs=4,rollout=100,discount=0.8",
    optimal=0,  # A bound: each step costs the distance to the goal.
    train_optimal=0,
    seeds=1,
    steps="8k",
    head_steps="3k",
    episodes=8,
    actions="greedy",
    search=["paper", "decode"],
    control="none",
)

if __name__ == "__main__":
    print(STUDY.run())
