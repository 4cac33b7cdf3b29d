"""Repairs: other encoders for the old head, fitted on paired observations with no play."""

from regret._repairs.problem import RepairProblem
from regret._repairs.registry import REPAIRS, Repair
from regret._repairs.repaired import Repaired

__all__ = ["REPAIRS", "Repair", "RepairProblem", "Repaired"]
