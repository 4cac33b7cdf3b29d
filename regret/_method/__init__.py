"""Options, plans, jobs and equations 2 to 12."""
