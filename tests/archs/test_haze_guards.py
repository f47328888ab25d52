import pytest
import torch
from torch.nn import functional as F

from realweather.archs.estimator.guards import guarded, keep_brightest, keep_daylight
from realweather.archs.estimator.overview import OVERVIEW_SIZE, Overview
from tests.inference.toy_networks import photo


def dehazing(hazy, colour, gain):
    """The airlight, `added` and the picture, as a guard takes them."""
    return torch.tensor(colour).view(1, -1, 1, 1).expand_as(hazy), torch.full_like(hazy[:, :1], gain - 1), hazy


def removed(airlight, added, hazy):
    return hazy + added * (hazy - F.interpolate(airlight, hazy.shape[2:], mode="bilinear"))


def tint(colours):
    return (colours - colours.mean(0)).norm(dim=0)


def test_too_bright_an_airlight_does_not_turn_day_into_night():
    hazy = 0.45 + 0.1 * (photo("coffee", 12, 20)[None] - 0.5)
    wrong, right = (dehazing(hazy, grey, 7.4) for grey in (0.5, 0.44))
    result = removed(keep_daylight(*wrong), *wrong[1:])
    assert removed(*wrong).mean() < 0.05 and result.mean() == pytest.approx(0.32, abs=1e-3)
    assert result[0, 0].std() > 7 * hazy[0, 0].std()
    torch.testing.assert_close(keep_daylight(*right), right[0])


@pytest.mark.parametrize("caption", [0.7, 1.0])
def test_a_wrong_airlight_neither_dims_nor_tints_the_brightest_part(caption):
    hazy = torch.full((1, 3, 40, 50), 0.7)
    hazy[..., 20:, :], hazy[..., 0, 0] = 0.62, caption
    wrong, right = (dehazing(hazy, colour, 4.95) for colour in ([0.78, 0.82, 0.74], 0.7))
    sky, guarded_sky = (removed(one, *wrong[1:])[0, :, 10, 10] for one in (wrong[0], keep_brightest(*wrong)))
    assert sky.mean() < 0.4 and tint(sky) > 0.2
    assert guarded_sky.mean() == pytest.approx(0.92 * 0.7, abs=0.02) and tint(guarded_sky) < 0.045
    torch.testing.assert_close(keep_brightest(*right), right[0])


@pytest.mark.parametrize(("detail", "darkest"), [(0.0, (0.55, 0.7)), (0.02, (0.3, 0.35))], ids=["sky", "cliff"])
def test_the_dim_side_of_a_blank_sky_is_not_darkened_but_that_of_a_cliff_is(detail, darkest):
    hazy = torch.linspace(0.8, 0.7, OVERVIEW_SIZE[1]).expand(1, 3, *OVERVIEW_SIZE)
    airlight, added, _ = dehazing(hazy, 0.8, 5)
    result = removed(guarded(airlight, added, Overview(hazy, hazy - detail, hazy + detail)), added, hazy)
    assert darkest[0] < result[0, 0, 20, -8] < darkest[1]


def test_a_level_of_colour_noise_does_not_grow_but_true_colour_does():
    hazy = torch.full((1, 3, *OVERVIEW_SIZE), 0.7)
    hazy[0, 1, :, :40] += 1 / 255
    hazy[0, 0, 60:, 120:] -= 12 / 255
    airlight, added, _ = dehazing(hazy, 0.7, 8)
    before = tint(hazy[0])
    after = tint(removed(guarded(airlight, added, Overview(hazy, hazy - 0.02, hazy + 0.02)), added, hazy)[0])
    assert after[20, 20] == pytest.approx(before[20, 20].item(), rel=0.05)
    assert after[90, 150] > 6 * before[90, 150]
