"""What a policy is worth, by episodes or by planning (equation 1). Nothing here trains."""
