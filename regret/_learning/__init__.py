"""How to improve given networks to a budget."""
