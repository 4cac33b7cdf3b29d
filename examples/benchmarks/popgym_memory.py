"""POPGym: name the card of three steps ago. How long a memory does that take? Needs `popgym`."""

import torch

import regret

SUITS = 4


class LastCards(torch.nn.Module):
    """A recurrent encoder whose state is the last few cards, the newest first."""

    def __init__(self, count):
        super().__init__()
        self.width = count * SUITS

    def initial_state(self, batch_size):
        return torch.zeros(batch_size, self.width)

    def forward(self, observations, state):
        card = torch.nn.functional.one_hot(observations.long().flatten(), SUITS)
        state = torch.cat([card, state[:, :-SUITS]], dim=1)
        return state, state


STUDY = regret.Study(
    train="popgym-RepeatPreviousEasy-v0",
    agents={f"last {count}": {"encoder": LastCards(count)} for count in (1, 3, 4)},
    optimal=1,
    seeds=3,
    head_steps="24k",
    episodes=32,
    actions="greedy",
    search=["fresh"],
    control="none",
)

if __name__ == "__main__":
    print(STUDY.run())
