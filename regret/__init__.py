"""Split a reinforcement-learning agent's loss between its encoder and its head."""
