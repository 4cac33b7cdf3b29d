"""The ways to look for a better head on a frozen encoder (equation 11)."""

from regret._searches.exact import Exact
from regret._searches.retraining import Fresh, Paper
from regret._searches.search import HeadSearch

_IN_ORDER: tuple[HeadSearch, ...] = (Paper(), Fresh(), Exact())

SEARCHES = {search.name: search for search in _IN_ORDER}
"""A tie goes to the earlier."""
