import pytest

from realweather.utils.errors import RealWeatherError, all_errors


def test_one_cause_is_named_once_with_all_its_keys():
    with pytest.raises(RealWeatherError) as raised, all_errors("It cannot start:") as noting:
        for key, cause in [("a", "no data"), (None, "no weights"), ("b", "no data"), ("a", "no data")]:
            with noting(key):
                raise OSError(cause)
    assert str(raised.value) == "It cannot start:\n  a, b: no data\n  no weights"
