"""Fixtures that skip a test for what is not installed."""

import ctypes.util
import os
import sys

import pytest


@pytest.fixture(scope="session")
def dm_control():
    pytest.importorskip("dm_control")


@pytest.fixture(scope="session")
def renderer(dm_control):
    chosen = os.environ.get("MUJOCO_GL", "off") != "off"
    if sys.platform == "linux" and not chosen and not ctypes.util.find_library("OSMesa"):
        pytest.skip("OSMesa is not installed.")
