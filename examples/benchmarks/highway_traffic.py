"""highway-env with its traffic twice as dense. Needs `highway-env`."""

import regret

# A short road with few cars, since the simulator makes under a hundred steps a second.
# At this budget the agent does not yet learn.
ROAD = {"lanes_count": 2, "vehicles_count": 4, "duration": 12}

STUDY = regret.Study(
    train="highway-fast-v0",
    train_arg={"config": ROAD},
    test={"dense": {"test_arg": {"config": ROAD | {"vehicles_density": 2}}}},
    learner="ppo:envs=4,rollout=32,minibatches=2,discount=0.8",
    seeds=1,
    steps=1536,
    head_steps=768,
    episodes=16,
    search=["paper"],
    control="none",
)

if __name__ == "__main__":
    print(STUDY.run())
