"""MinAtar's Breakout without the trail that shows where the ball is going. Needs `minatar`."""

import regret

STUDY = regret.Study(
    train="MinAtar/Breakout-v1",
    test={"no trail": {"test_shift": "mask:indices=[2]"}},
    network="encoder=mlp,width=128",
    seeds=2,
    steps="80k",
    head_steps="24k",
    episodes=64,
    search=["paper", "imitate"],
    control="none",
)

if __name__ == "__main__":
    print(STUDY.run())
