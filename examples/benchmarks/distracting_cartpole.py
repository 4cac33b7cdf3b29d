"""DeepMind Control's cartpole under Distracting Control's moved camera, and its other colours."""

import gymnasium as gym
import numpy as np

import regret

SIDE, ACTION_REPEAT, STEPS = 48, 8, 25


class Distracted(gym.Env):
    observation_space = gym.spaces.Box(0, 255, (SIDE, SIDE, 3), np.uint8)
    action_space = gym.spaces.Box(-1, 1, (1,))
    regret_traits = regret.Traits(worst=0, max_steps=STEPS)

    def __init__(self, distraction=None):
        self.distractions, self.task = [distraction] if distraction else [], None

    def reset(self, *, seed=None, options=None):
        from distracting_control import suite

        super().reset(seed=seed)
        self.close()
        # The suite takes its seeds only when it loads a task.
        start, look = self.np_random.integers(2**31, size=2).tolist()
        self.task = suite.load(
            *("cartpole", "balance"),
            difficulty="medium",
            distraction_types=self.distractions,
            distraction_seed=look,
            task_kwargs={"random": start},
            from_pixels=False,
        )
        self.task.reset()
        self.steps = 0
        return self.picture(), {}

    def step(self, action):
        reward = sum(self.task.step(action).reward for _ in range(ACTION_REPEAT))
        self.steps += 1
        return self.picture(), reward, False, self.steps == STEPS, {}

    def picture(self):
        return self.task.physics.render(SIDE, SIDE, camera_id=0).copy()

    def close(self):
        if self.task is not None:
            self.task.physics.free()
        self.task = None


STUDY = regret.Study(
    train=Distracted,
    test={name: {"test_arg": {"distraction": name}} for name in ("camera", "color")},
    # Enough to see it run. At this budget the agent does not yet learn.
    learner="ppo:envs=2,rollout=32",
    seeds=1,
    steps=128,
    head_steps=64,
    episodes=2,
    search=["paper"],
    control="none",
)

if __name__ == "__main__":
    print(STUDY.run())
