"""CartPole in other contexts, as in CARL: physics that change without being shown."""

import regret

CONTEXTS = {"long pole": "length=4", "weak push": "force_mag=2"}

STUDY = regret.Study(
    train="CartPole-v1",
    train_arg={"max_episode_steps": 200},
    test={name: {"test_shift": f"dynamics:{context}"} for name, context in CONTEXTS.items()},
    optimal=200,
    train_optimal=200,
    seeds=3,
    steps="50k",
    head_steps="40k",
    episodes=32,
)

if __name__ == "__main__":
    print(STUDY.run())
