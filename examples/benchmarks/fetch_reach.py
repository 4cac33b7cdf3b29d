"""Fetch's arm reaches for a goal that it is shown 10 cm off. Needs the extra `zoo`."""

import regret

STUDY = regret.Study(
    train="FetchReachDense-v4",
    test={"goal misplaced": {"test_shift": "affine:scale=1,offset=0.1,key=desired_goal"}},
    learner="ppo:envs=4,rollout=100,discount=0.8",
    seeds=1,
    steps="10k",
    head_steps="5k",
    episodes=16,
    actions="greedy",
    search=["paper", "decode"],
    control="none",
)

if __name__ == "__main__":
    print(STUDY.run())
