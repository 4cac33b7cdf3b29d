"""PPO on distinct inputs, with regret's own update."""
