"""What the jobs do in their workers, and what they give back."""
