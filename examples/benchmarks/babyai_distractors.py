"""BabyAI: go to the red ball, among grey objects that training never showed."""

import regret

STUDY = regret.Study(
    train="BabyAI-GoToRedBallNoDists-v0",  # Its mission never changes, so no text is needed.
    test="BabyAI-GoToRedBallGrey-v0",
    learner="ppo:envs=16,learning_rate=0.002",
    seeds=2,
    steps="40k",
    head_steps="24k",
    episodes=64,
    search=["paper", "fresh"],
    control="none",
)

if __name__ == "__main__":
    print(STUDY.run())
