"""MinAtar's Breakout without the trail that shows where the ball is going. Needs `minatar`."""

import regret

STUDY = regret.Study(
    train="MinAtar/Breakout-v1",
    test={"no trail": {"test_shift": "mask:indices=[2]"}},
    network="encoder=mlp,width=128",
    seeds=3,
    steps="120k",
    head_steps="40k",
    episodes=64,
    search=["paper", "imitate", "fresh"],
)

if __name__ == "__main__":
    print(STUDY.run())
