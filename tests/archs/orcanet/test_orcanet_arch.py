import math

import pytest
import torch
from basicsr.archs import build_network
from basicsr.utils.registry import ARCH_REGISTRY

from realweather.archs.dehazing import remove_haze
from realweather.archs.orcanet.cied import BetaEncoder
from realweather.archs.orcanet.fpg import FPG
from realweather.archs.view import WHOLE
from realweather.inference.restorer import Restorer
from realweather.synthesis.haze import add_haze
from tests.archs.orcanet.tiny import TINY, tiny_orcanet
from tests.inference.toy_networks import pan, psnr

SWITCHES = ("cied", "dynamic_prompt", "static_prompt", "propagation")


def without_gradient(network, frames):
    restoration = network.restore(frames)
    restoration.frames.square().mean().backward()
    trainable = ((name, parameter) for name, parameter in network.named_parameters() if parameter.requires_grad)
    return [name for name, parameter in trainable if parameter.grad is None or not parameter.grad.any()]


def test_the_paper_size_has_70m_parameters_and_all_of_them_learn():
    torch.manual_seed(0)
    network = ARCH_REGISTRY.get("ORCANet")(overview_size=(56, 84))
    assert sum(parameter.numel() for parameter in network.parameters()) == pytest.approx(70e6, abs=5e6)
    # Scaling depth between its ends cancels any shift, so the last bias gets only rounding error, or exactly 0.
    idle = without_gradient(network, torch.rand(1, 2, 3, 32, 48))
    assert [name for name in idle if name != "dehazer.depth.model.head.conv3.bias"] == []
    assert network.dehazer.depth.model.head.conv3.bias.grad.abs() < 1e-6


@pytest.mark.parametrize("light", [False, True])
@pytest.mark.parametrize("off", [(), *((name,) for name in SWITCHES), SWITCHES])
def test_every_ablation_trains_all_its_parameters(light, off):
    network = tiny_orcanet(light=light, **dict.fromkeys(off, False))
    assert without_gradient(network, torch.rand(2, 4, 3, 16, 16)) == []


@pytest.mark.parametrize("options", [{"light": True, "passes": 3}, {"flow": "spynet"}])
@pytest.mark.parametrize("shape", [(1, 1, 3, 1, 1), (3, 2, 3, 17, 35), (1, 7, 3, 40, 9), (2, 3, 20, 20)])
def test_any_batch_length_and_size(options, shape):
    restored = tiny_orcanet(**options)(torch.rand(shape))
    assert restored.shape == shape
    assert restored.isfinite().all()


@pytest.mark.parametrize("light", [False, True])
def test_clips_in_a_batch_do_not_mix(light):
    network, clips = tiny_orcanet(light=light), torch.rand(2, 3, 3, 16, 24)
    torch.testing.assert_close(network(clips)[1:], network(clips[1:]), atol=1e-4, rtol=0)


@pytest.mark.parametrize("propagation", [False, True])
def test_frames_hear_from_both_sides_only_with_propagation(propagation):
    clip = torch.rand(1, 3, 3, 16, 16, requires_grad=True)
    tiny_orcanet(propagation=propagation, static_prompt=False)(clip)[:, 1].sum().backward()
    assert [bool(frame.any()) for frame in clip.grad[0]] == [propagation, True, propagation]


@pytest.mark.parametrize("light", [False, True])
def test_carried_state_continues_a_clip_exactly(light):
    network, clip = tiny_orcanet(light=light, passes=2), torch.rand(1, 7, 3, 16, 16)
    first = network.restore(clip, keep=4)
    rest = network.restore(clip[:, 4:], state=first.state)
    torch.testing.assert_close(torch.cat([first.frames, rest.frames], dim=1), network(clip), atol=1e-4, rtol=0)


def test_unlinked_clips_train_as_single_frames():
    network, clips = (
        tiny_orcanet(light=True, unlinked_share=0.5, static_prompt=False, dynamic_prompt=False),
        torch.rand(2, 3, 3, 16, 16),
    )
    together, alone = network(clips), network.eval()(clips.flatten(0, 1)).view_as(clips)
    torch.testing.assert_close(together[0], alone[0], atol=1e-5, rtol=0)
    assert not torch.allclose(together[1], alone[1], atol=1e-3)


def test_a_static_prompt_holds_from_one_key_frame_to_the_next():
    prompts = tiny_orcanet().restore(torch.rand(1, 7, 3, 16, 16)).estimates["static_prompt"][0]
    assert (prompts[1:] != prompts[:-1]).any(dim=1).tolist() == [False, False, True, False, False, True]


@torch.no_grad()
def test_prompts_and_output_stay_bounded_over_300_frames():
    clip = torch.rand(1, 1, 3, 8, 8).expand(-1, 300, -1, -1, -1)
    bounded, literal = (tiny_orcanet(passes=2, prompt_update=update).restore(clip) for update in ("bounded", "literal"))
    assert bounded.state.hidden_states[1].prompt.sum() == pytest.approx(1, abs=0.01)
    assert literal.state.hidden_states[1].prompt.sum() > 100
    assert (bounded.frames - clip).abs().max() < 1
    torch.testing.assert_close(bounded.frames[:, 250], bounded.frames[:, 50], atol=1e-4, rtol=0)


def test_eq_16_undoes_eq_3():
    clean, depth, beta, airlight = (
        torch.rand(2, 3, 8, 8),
        torch.rand(2, 1, 8, 8),
        torch.tensor([0.3, 2.0]),
        torch.rand(2, 3),
    )
    transmission = torch.exp(-beta.view(2, 1, 1, 1) * depth)
    torch.testing.assert_close(remove_haze(add_haze(clean, depth, beta, airlight), transmission, airlight), clean)


@pytest.mark.parametrize(("unbounded", "expected"), [(-50, 1), (0, 2), (0.5, 2 + math.tanh(0.5)), (50, 3)])
def test_eq_14_by_hand(unbounded, expected):
    encoder = BetaEncoder((4, 4, 4, 4), (1.0, 3.0))
    torch.nn.init.zeros_(encoder.regress[-1].weight)
    torch.nn.init.constant_(encoder.regress[-1].bias, unbounded)
    assert encoder(torch.rand(1, 4, 16, 16)).item() == pytest.approx(expected)


@pytest.mark.parametrize(("update", "expected"), [("literal", 1 + 0.5 * 0.2), ("bounded", 0.5 * 0.2 + 0.5 * 1)])
def test_eq_21_by_hand(update, expected):
    fpg = tiny_orcanet(prompt_update=update).fpg
    for parameter in fpg.parameters():
        torch.nn.init.zeros_(parameter)
    assert fpg.next_descriptor(torch.rand(1, 32), torch.ones(1, 5)).tolist() == [pytest.approx([expected] * 5)]


def test_basicsr_builds_it_and_it_runs_in_bf16():
    network, clip = build_network({"type": "ORCANet", **TINY}), torch.rand(1, 3, 3, 16, 16)
    with torch.autocast("cpu", torch.bfloat16):
        tuned = network(clip)
    assert tuned.dtype == torch.float32
    torch.testing.assert_close(tuned, network(clip), atol=0.02, rtol=0)


@torch.no_grad()
def test_eq_22_to_24_by_hand():
    sizes = {"features": 1, "length": 2, "channels": 1, "size": 2, "kernel": 1, "refine": torch.nn.Identity()}
    fpg = FPG(**sizes, static=True, dynamic=True, update="bounded")
    for parameter in fpg.parameters():
        parameter.zero_()
    fpg.static.bank.copy_(torch.tensor([[1.0, 2, 3, 4], [5, 6, 7, 8]]).view(2, 1, 2, 2))
    fpg.dynamic.bank.copy_(torch.tensor([2.0, 10]).view(2, 1, 1, 1))
    fpg.inject.weight.copy_(torch.tensor([3.0, 0.5]).view(1, 2, 1, 1))
    features, frames = torch.ones(1, 1, 2, 2), torch.zeros(1, 1, 3, 8, 8)
    static, previous = torch.tensor([[0.25, 0.75]]), torch.tensor([[1.0, 0.0]])
    prompted, dynamic = fpg(features, features, static, previous, WHOLE.padded_like(frames, frames))
    assert dynamic.tolist() == [[0.75, 0.25]]  # Half of the way to (0.5, 0.5).
    # Eq. 22: the static sum is (4, 5, 6, 7), and the dynamic one 4. Eq. 23 multiplies them. Eq. 24: 1 + 3 + 0.5 P.
    assert prompted.flatten().tolist() == pytest.approx([12, 14, 16, 18])


@pytest.fixture(scope="module")
def with_cied():
    """With Depth-Anything and the β encoder, not their stand-in."""
    network = tiny_orcanet(passes=2, depth="depth_anything", beta_widths=(4, 4, 4, 4), overview_size=(28, 42))
    torch.nn.init.zeros_(network.dehazer.beta.regress[-1].bias)  # It then sees thick haze.
    return network.eval()


@torch.no_grad()
def test_the_papers_cied_carries_its_state_exactly(with_cied):
    clip = pan("coffee", 5, 16, 24)[None]
    first = with_cied.restore(clip, keep=3)
    rest = with_cied.restore(clip[:, 3:], state=first.state)
    torch.testing.assert_close(torch.cat([first.frames, rest.frames], dim=1), with_cied(clip), atol=1e-4, rtol=0)


def test_the_papers_cied_gives_tiles_the_whole_frames_haze(with_cied):
    clip = pan("coffee", 2, 64, 512)
    whole, tiled = (list(Restorer(with_cied, tune=False, tile=tile).stream(clip)) for tile in (None, 320))
    assert Restorer(with_cied, tile=320).plan(64, 512).tiling
    for one, other in zip(whole, tiled, strict=True):
        assert one.weather["beta"] == pytest.approx(other.weather["beta"]) and one.weather["beta"] > 0.5
        assert psnr(one.image, other.image) > 40


@pytest.mark.parametrize("residual", ["dehazed", "input"])
def test_the_correction_is_added_to_the_chosen_frame(residual):
    network, frames = tiny_orcanet(residual=residual), torch.rand(1, 2, 3, 16, 16)
    for parameter in network.decoder.to_full[-1].parameters():
        torch.nn.init.zeros_(parameter)
    found = network.restore(frames)
    transmission, airlight = found.internals["transmission"], found.estimates["airlight"][..., None, None]
    hazy_again = found.frames * transmission + airlight * (1 - transmission)  # Eq. 3
    assert transmission.max() < 0.99
    torch.testing.assert_close(hazy_again if residual == "dehazed" else found.frames, frames)
