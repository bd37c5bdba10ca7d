import numpy as np
import pytest

from opfarm_workers.execution.regions import describe_region, map_errors


def mask(shape, where):
    wrong = np.zeros(shape, bool)
    wrong[where] = True
    return wrong


@pytest.mark.parametrize(
    ("shape", "where", "words"),
    [
        ((), ..., "the only element"),
        ((4, 5), ..., "all 20 elements"),
        ((67,), np.s_[64:], "the last 3 of 67 elements"),
        ((67,), np.s_[:16], "the first 16 of 67 elements"),
        ((4, 5), (2, 1), "one of 20 elements, at [2, 1]"),
        ((4, 5), 2, "5 of 20 elements, row 2 of 4 on axis 0"),
        ((4, 35), np.s_[:, 32:], "12 of 140 elements, the last 3 of 35 on axis 1"),
        ((2, 4, 5), np.s_[1], "20 of 40 elements, index 1 of 2 on axis 0"),
        ((9,), np.s_[1::3], "3 of 9 elements, scattered from [1] on"),
    ],
)
def test_the_wrong_region_is_put_in_words(shape, where, words):
    assert describe_region(mask(shape, where)) == words


def test_a_large_output_maps_to_tiles_in_which_one_wrong_element_still_shows():
    error_map = map_errors(mask((3, 1000, 1000), (2, 999, 999)))
    tiles = np.array(error_map.tiles)
    assert (error_map.shape, error_map.wrong, tiles.shape) == ([3, 1000, 1000], 1, (32, 64))
    assert np.argwhere(tiles).tolist() == [[31, 63]]


def test_a_scalar_maps_to_one_tile():
    assert map_errors(np.array(True)).tiles == [[1]]
