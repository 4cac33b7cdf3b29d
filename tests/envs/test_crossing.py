import itertools

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from regret._environments.source import resolve
from regret._environments.traits import traits_of
from regret.envs import Crossing

HEADINGS = [(1, 0), (0, 1), (-1, 0), (0, -1)]
EAST, SOUTH = 0, 1


def layouts():
    """(chance, gaps) for all that Minigrid can draw. A gap is (heading through it, x, y)."""
    choices = list(itertools.combinations(itertools.product([EAST, SOUTH], [2, 4, 6, 8]), 5))
    for walls in choices:
        limits = [[0, *(at for kind, at in walls if kind == way), 10] for way in (EAST, SOUTH)]
        orders = set(itertools.permutations([kind for kind, _ in walls]))
        for order in orders:
            room, options = [0, 0], []
            for way in order:
                room[way] += 1
                at, along = limits[way][room[way]], limits[1 - way][room[1 - way] :]
                cells = range(along[0] + 1, along[1])
                options.append([(way, at, c) if way == EAST else (way, c, at) for c in cells])
            ways = list(itertools.product(*options))
            yield from ((1 / (len(choices) * len(orders) * len(ways)), gaps) for gaps in ways)


def counted_route(gaps):
    """The moves, one turn between gaps at right angles, and two between those out of line."""
    steps, heading, place = 0, EAST, (1, 1)
    for way, *gap in gaps:
        steps += abs(gap[0] - place[0]) + abs(gap[1] - place[1])
        steps += 1 if way != heading else 2 * (gap[1 - way] != place[1 - way])
        heading, place = way, gap
    return steps + 18 - sum(place) + (place[1 - heading] != 9)


def searched_route(env):
    steps, frontier, seen = 0, {(1, 1, EAST)}, set()
    while not any((x, y) == (9, 9) for x, y, _ in frontier):
        seen |= frontier
        moves = {(x + HEADINGS[h][0], y + HEADINGS[h][1], h) for x, y, h in frontier}
        turns = {(x, y, (h + turn) % 4) for x, y, h in frontier for turn in (1, -1)}
        frontier = {place for place in moves | turns if not is_wall(env, *place[:2])} - seen
        steps += 1
    return steps


def is_wall(env, x, y):
    return getattr(env.grid.get(x, y), "type", None) == "wall"


def gaps_of(env):
    """A wall is a line with at most one free cell."""
    gaps = []
    for at in (2, 4, 6, 8):
        for way in (EAST, SOUTH):
            line = [(at, c) if way == EAST else (c, at) for c in range(1, 10)]
            free = [cell for cell in line if not is_wall(env, *cell)]
            if len(free) == 1:
                gaps.append((way, *free[0]))

    def walls_passed(gap):
        return sum(wall[way] <= gap[1 + way] for way, *wall in gaps)

    return tuple(sorted(gaps, key=walls_passed))


def test_the_optimum_is_the_shortest_route_averaged_over_every_layout():
    chances = {gaps: chance for chance, gaps in layouts()}
    mean = sum(chance * counted_route(gaps) for gaps, chance in chances.items())
    traits = traits_of(resolve("Crossing").make())
    assert sum(chances.values()) == pytest.approx(1)
    assert (traits.optimal, traits.worst) == (pytest.approx(1 - 0.9 * mean / 484, abs=1e-9), 0)

    env, routes = Crossing(), []
    for seed in range(300):
        env.reset(seed=seed)
        routes.append(searched_route(env))
        assert gaps_of(env) in chances
        assert counted_route(gaps_of(env)) == routes[-1]
    assert np.mean(routes) == pytest.approx(mean, abs=3 * np.std(routes) / len(routes) ** 0.5)


def test_it_plays_as_the_stock_environment_does():
    ours, stock = resolve("Crossing").make(), gym.make("MiniGrid-SimpleCrossingS11N5-v0")
    assert ours.action_space == gym.spaces.Discrete(3)
    for seed in range(3):
        assert np.array_equal(ours.reset(seed=seed)[0], stock.reset(seed=seed)[0]["image"])
        for action in np.random.default_rng(seed).choice([0, 1, 2, 2], 100):
            (view, *outcome), (shown, *expected) = ours.step(action), stock.step(action)
            assert np.array_equal(view, shown["image"])
            assert outcome == expected


def test_every_place_looks_as_it_does_in_the_stock_environment():
    ours, stock = Crossing(), gym.make("MiniGrid-SimpleCrossingS11N5-v0").unwrapped
    for seed in range(8):
        ours.reset(seed=seed)
        stock.reset(seed=seed)
        for x, y, heading in np.ndindex(11, 11, 4):
            if not is_wall(stock, x, y):
                for env in (ours, stock):
                    env.agent_pos, env.agent_dir = (x, y), heading
                assert np.array_equal(ours.gen_obs(), stock.gen_obs()["image"])


def test_it_passes_the_checker():
    check_env(Crossing(), skip_render_check=True)
