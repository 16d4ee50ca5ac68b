import numpy as np
import pytest

from hullopt.karch.cover import compute_noise_mask, select_greedy_cover


def parse_masks(*rows):
    return np.array([[character == "x" for character in row] for row in rows])


def compute_reference_cover(subsets):
    sets, covered, selected = [set(np.flatnonzero(each)) for each in subsets], set(), []
    while any(gains := [len(each - covered) for each in sets]):
        selected.append(gains.index(max(gains)))
        covered |= sets[selected[-1]]
    return selected


@pytest.mark.parametrize(
    ("subsets", "expected"),
    [
        pytest.param(parse_masks("xxx...", "xxxx..", "....xx"), [1, 2], id="largest gain"),
        pytest.param(parse_masks("xx..", "..xx", "xx.."), [0, 1], id="tie"),
        pytest.param(parse_masks("xxx...", "...xxx", ".xxxx."), [2, 0, 1], id="not minimal"),
        pytest.param(parse_masks("x..", "x.."), [0], id="uncoverable rows"),
        pytest.param(parse_masks("...", "..."), [], id="empty subsets"),
    ],
)
def test_greedy_cover_matches_known_answers(subsets, expected):
    assert select_greedy_cover(subsets).tolist() == expected


def test_greedy_cover_matches_reference(rng):
    for _ in range(100):
        subsets = rng.random(rng.integers(1, [12, 600])) < rng.random()
        assert select_greedy_cover(subsets).tolist() == compute_reference_cover(subsets)


@pytest.mark.parametrize(
    ("threshold", "noise"),
    [
        (0, ".........."),
        (0.1, ".........."),
        (0.11, "........x."),
        (0.3, "........x."),
        (0.31, "......xxx."),
        (1, "xxxxxxxxx."),
    ],
)
def test_noise_mask_selects_rows_covered_only_by_small_subsets(threshold, noise):
    cover = parse_masks("xxxxxx....", ".....xxx..", "........x.")
    np.testing.assert_array_equal(compute_noise_mask(cover, threshold), parse_masks(noise)[0])


def test_fraction_equal_to_threshold_is_not_noise():
    assert 0.07 * 100 > 7
    assert not compute_noise_mask(np.arange(100)[None] < 7, 0.07).any()


def test_empty_cover_has_no_noise():
    assert compute_noise_mask(np.zeros((0, 3), bool), 0.5).tolist() == [False] * 3
