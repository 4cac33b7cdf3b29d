"""From what was measured to regrets, the drop, a verdict and the findings. Nothing is played."""
