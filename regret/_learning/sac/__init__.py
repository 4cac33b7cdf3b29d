"""SAC with the update of Luo et al. (2025)."""
