import pytest

from realweather import RealWeatherError
from realweather.metrics.representation import nearest_neighbour_accuracy, ranking_accuracy


def test_neighbours_go_by_direction_and_exclude_the_image_itself():
    features = [[1, 0], [50, 1], [0, 1], [1, 0.5]]
    assert nearest_neighbour_accuracy(features, ["rain", "rain", "snow", "snow"]) == 3 / 4


def test_neighbours_can_be_kept_to_other_scenes():
    features, labels = [[1, 0], [1, 0.1], [0, 1], [0.1, 1]], ["rain", "rain", "snow", "snow"]
    assert nearest_neighbour_accuracy(features, labels) == 1
    assert nearest_neighbour_accuracy(features, labels, scenes=labels) == 0


def test_ranking_counts_ordered_pairs():
    assert ranking_accuracy([1, 3, 2], [0.1, 0.2, 0.3]) == 2 / 3
    assert ranking_accuracy([1, 1], [0.1, 0.2]) == 0
    assert ranking_accuracy([5, 6, 1, 2], [0.1, 0.2, 0.3, 0.4], labels="aabb") == 1


def test_too_few_images_are_refused():
    with pytest.raises(RealWeatherError):
        nearest_neighbour_accuracy([[1, 0]], ["rain"])
    with pytest.raises(RealWeatherError):
        ranking_accuracy([1, 2], [0.5, 0.5])
