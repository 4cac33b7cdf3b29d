"""The settings of an Atari game that its score depends on, which an id only implies."""

from ale_py.env import AtariEnv

from regret._base.types import Json
from regret._environments.traits import Env
from regret.envs._pong import OnePointPong
from regret.envs._pong_emulator import FRAME_SKIP
from regret.envs._pong_full import FullPong


def facts(env: Env) -> Json:
    if isinstance(env, OnePointPong):
        return {"frame_skip": FRAME_SKIP, "sticky_probability": 0.0}
    game = env._game if isinstance(env, FullPong) else env
    if not isinstance(game, AtariEnv):
        return {}
    skip = game._frameskip
    return {
        "frame_skip": list(skip) if isinstance(skip, tuple) else skip,
        "sticky_probability": round(game.ale.getFloat("repeat_action_probability"), 6),
        "max_frames": game.ale.getInt("max_num_frames_per_episode") or None,
        "mode": game._game_mode,
        "difficulty": game._game_difficulty,
    }
