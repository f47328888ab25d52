"""The papers' networks at full size, on tensors that have shapes and no numbers."""

import pytest
import torch
from basicsr.archs import build_network
from torch._subclasses import FakeTensorMode

from realweather.archs.view import View
from realweather.inference.memory import GIB
from realweather.inference.planning import Planner
from realweather.inference.tiles import WindowRunner
from realweather.training.recompute import recompute_units, step_memory
from realweather.utils.acceleration import to_channels_last
from tests.gpu.footprint import Footprint
from tests.gpu.pretend import cuda_answers, forked

# What a T4, sold as 16 GB, has left beside CUDA's own context.
SMALL_CARD = 14.4 * GIB


def shapes_of(kind):
    with torch.device("meta"):
        network = build_network({"type": kind})
    to_channels_last(network)
    return network


@pytest.mark.parametrize(
    ("kind", "bf16", "most_spare"),
    [
        ("ORCANet", True, 1.6),
        ("ORCANetLite", False, 1.6),
        ("UtilityIR", False, 1.6),
        ("BasicVSRPlusPlusBaseline", False, 2),
    ],
)
@forked
def test_the_plan_for_1080p_covers_what_a_gpu_holds_and_little_more(kind, bf16, most_spare):
    network = shapes_of(kind).eval()
    limits, keep = network.limits, 4 if network.limits.lookahead else 1
    plan = Planner(limits, "cuda", 3 if bf16 else 4, window=keep).plan((1080, 1920), 80 * GIB)
    # A card's attention never stores its weights, but torch asks a real card before it takes that kernel.
    torch.nn.functional.scaled_dot_product_attention = lambda query, *_, **__: torch.empty_like(query)
    with cuda_answers(), FakeTensorMode(allow_non_fake_inputs=True), torch.no_grad():
        run = WindowRunner(network.to_empty(device="cuda"), limits, plan.tiling)
        with Footprint() as held, torch.autocast("cuda", torch.bfloat16, enabled=bf16):
            frames = [
                torch.empty(3, 1080, 1920, dtype=torch.uint8, device="cuda") for _ in range(keep + limits.lookahead)
            ]
            for _ in range(2):
                run(frames, keep)
    assert held.peak < plan.memory < most_spare * held.peak


@forked
def test_the_papers_step_in_fp32_fits_16_gb_once_it_recomputes():
    network = shapes_of("ORCANet")
    weights = sum(parameter.nbytes for parameter in network.parameters())
    room = SMALL_CARD - 2 * weights  # The EMA's too.

    def loss():
        view = View(torch.empty(1, 12, 3, 252, 448), torch.empty(1, 256), torch.empty(1, 256))
        restoration = network.restore(torch.empty(1, 12, 3, 256, 256), view)
        return restoration.frames.mean() + restoration.estimates["beta"].mean()

    with FakeTensorMode(allow_non_fake_inputs=True):
        network.to_empty(device="cpu")
        with Footprint() as trial:
            needed = step_memory(loss, network, torch.device("cpu"))
        assert trial.peak < 0.25 * room and room < needed < 24 * GIB
        recompute_units(network.repeated_units())
        with Footprint() as step:
            loss()  # The backward pass adds one unit's activations, as it frees the others'.
    assert step.peak + 4 * weights < 0.6 * room
