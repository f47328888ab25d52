import gc
from pathlib import Path

import pytest
import torch

import realweather  # noqa: F401  # Makes BasicSR importable in every test.

# Once anything has been compiled, a first backward pass starts threads, and then no test could fork.
torch.zeros((), requires_grad=True).backward()


def pytest_collection_finish():
    gc.freeze()  # Otherwise each full collection walks all that torch and BasicSR have imported.


@pytest.fixture(scope="session")
def shared():
    """Public data and reference values that lie beside the checkout, where there are any."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("no ../shared folder")
    return folder
