"""How to improve given networks to a budget. Only this package trains with skrl."""
