"""Pictures of DeepMind Control without shadows or reflections, for rendering on a CPU."""

import copy
import importlib
import threading
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MOST_GEOMS = 1000


class Sketch:
    """One copy's camera. It draws on a canvas that all copies of the task share.

    Args:
        blank: The task's physics as it was compiled, the same object for all those copies.
    """

    def __init__(self, physics: Any, blank: Any, size: int, camera: int) -> None:
        self._mujoco = mujoco = importlib.import_module("mujoco")
        self._model, self._data, self._size = physics.model.ptr, physics.data.ptr, size
        # A canvas holds the height fields, which a task may draw anew in each episode.
        own, thread = self._model.nhfield > 0, threading.get_ident()
        self._canvas = _coarse(physics, size) if own else _shared(blank, size, thread)
        self._scene, self._options = mujoco.MjvScene(self._model, _MOST_GEOMS), mujoco.MjvOption()
        self._scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = False
        self._scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False
        self._options.flags[mujoco.mjtVisFlag.mjVIS_RANGEFINDER] = False  # As in the suite.
        self._camera = mujoco.MjvCamera()
        mujoco.mjv_defaultFreeCamera(self._model, self._camera)
        if camera >= 0:
            self._camera.type, self._camera.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, camera

    def __call__(self) -> NDArray[np.uint8]:
        mujoco, contexts, size = self._mujoco, self._canvas.contexts, self._size
        view = self._options, None, self._camera, mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(self._model, self._data, *view, self._scene)
        frame, picture = mujoco.MjrRect(0, 0, size, size), np.empty((size, size, 3), np.uint8)
        with contexts.gl.make_current() as gl:
            gl.call(mujoco.mjr_render, frame, self._scene, contexts.mujoco.ptr)
            gl.call(mujoco.mjr_readPixels, picture, None, frame, contexts.mujoco.ptr)
        return picture[::-1].copy()  # OpenGL's rows run upwards.


@lru_cache(maxsize=2)
def _shared(blank: Any, size: int, thread: int) -> Any:
    """Making a canvas takes as long as five hundred pictures. OpenGL binds it to one thread."""
    return _coarse(copy.deepcopy(blank), size)


def _coarse(physics: Any, size: int) -> Any:
    """Few facets for each shape. Multisampling stays, as a thin pole would vanish without it."""
    quality, buffer = physics.model.vis.quality, physics.model.vis.global_
    quality.shadowsize, quality.numslices, quality.numstacks, quality.numquads = 0, 8, 4, 1
    buffer.offwidth = buffer.offheight = size
    return physics
