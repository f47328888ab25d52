import itertools

import pytest
import torch
from skimage import data

from realweather import RealWeatherError, Restorer
from realweather.archs.base import Limits
from realweather.archs.orcanet.orcanet_arch import ORCANet
from realweather.archs.orcanet.orcanet_lite_arch import ORCANetLite
from realweather.archs.utilityir.utilityir_arch import UtilityIR
from realweather.inference import memory
from realweather.inference.memory import GIB, cgroup_room, free_memory
from realweather.inference.planning import Planner
from realweather.inference.tiles import SharedEstimates, Tiling, WindowRunner, feathers, smallest_side
from tests.inference.toy_networks import Smoother


@pytest.fixture(scope="module", params=[ORCANet, UtilityIR])
def limits(request):
    with torch.device("meta"):
        return request.param(**({"depth": "light"} if request.param is ORCANet else {})).limits


@pytest.mark.parametrize(("multiple", "halo"), [(1, 0), (4, 64), (16, 40), (32, 7), (256, 0)])
def test_tiles_cover_the_frame_aligned_and_with_their_halos_unused(multiple, halo):
    limits = Limits(multiple, halo, 1)
    for extra, length in itertools.product([0, 5, 300], [1, 63, 257, 700, 1001, 2160]):
        side = smallest_side(limits) + extra
        tiling, total = Tiling.of((length, 1), side, limits), torch.zeros(length)
        for span, weights in zip(tiling.rows, feathers(tiling.rows, torch.device("cpu")), strict=True):
            total[span] += weights
            assert span.start % multiple == 0 and len(weights) <= side and weights.min() >= 0
            assert span.start == 0 or not weights[:halo].any()
            assert span.stop == length or not weights[len(weights) - halo :].any()
        torch.testing.assert_close(total, torch.ones(length))
        rows = [row for band in tiling.survey_rows for row in range(band.start, band.stop)]
        assert rows == sorted(set(rows)) and len(rows) <= side and rows[0] >= 0 and rows[-1] < length


def test_estimates_shared_inside_another_do_not_shift_the_replay():
    shared = SharedEstimates()
    shared.record(lambda: shared.record(lambda: 1) + 1)
    shared.record(lambda: 3)
    replay = shared.replay()
    assert [replay(pytest.fail), replay(pytest.fail)] == [2, 3]


def test_benchmark_sizes_run_whole_and_larger_ones_never(limits):
    for device in ("cpu", "cuda"):
        planner = Planner(limits, device, 3)
        assert planner.plan((480, 864), 5 * GIB).tiling is None
        assert planner.plan((1920, 1080), 60 * GIB).tiling is None
        assert planner.plan((1920, 1080), 60 * GIB).memory < 24 * GIB
        assert planner.plan((3000, 4000), 1000 * GIB, length=1).tiling is not None


@pytest.mark.parametrize(("size", "length"), [((2160, 3840), None), ((6000, 8000), 1)], ids=["4K video", "48 MP"])
def test_large_frames_fit_8_gb_with_bounded_extra_work(limits, size, length):
    plan = Planner(limits, "cpu", 4).plan(size, 5 * GIB, length)
    assert plan.memory <= 5 * GIB
    assert plan.tiling.total_area < (1.6 if length else 3) * size[0] * size[1]


def test_less_memory_shortens_the_window_then_tiles_then_refuses():
    def plan(mebibytes):
        return Restorer(Smoother(), memory=mebibytes / 1024, tune=False).plan(512, 512)

    ample, short, tiled = plan(4000), plan(500), plan(150)
    assert ample.keep > short.keep and short.tiling is None and tiled.tiling is not None
    assert short.memory <= 500 * 2**20 and tiled.memory <= 150 * 2**20
    with pytest.raises(RealWeatherError, match="512×512 need at least"):
        plan(1)


def write_group(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, contents in files.items():
        (folder / name).write_text(f"{contents}\n")


def test_cgroup_limits_of_both_versions_count_with_their_ancestors(tmp_path):
    write_group(tmp_path / "job", {"memory.max": 1000, "memory.current": 700, "memory.stat": "inactive_file 200"})
    write_group(tmp_path / "job/step", {"memory.max": "max", "memory.current": 9, "memory.stat": "inactive_file 0"})
    write_group(
        tmp_path / "memory",
        {"memory.limit_in_bytes": 900, "memory.usage_in_bytes": 800, "memory.stat": "total_inactive_file 50"},
    )
    (tmp_path / "cgroup").write_text("5:cpu:/job\n4:memory:/docker/unseen\n0::/job/step\n")
    assert cgroup_room(tmp_path / "cgroup", tmp_path) == [150, 500]
    assert cgroup_room(tmp_path / "absent", tmp_path) == []


def test_the_tightest_limit_reaches_the_plan(monkeypatch):
    monkeypatch.setattr(memory, "cgroup_room", lambda: [2**60, 200 * 2**20])
    assert free_memory(torch.device("cpu")) == 200 * 2**20
    assert Restorer(Smoother()).plan(512, 512).memory < 200 * 2**20


@pytest.mark.parametrize("cied", [False, True])
@torch.no_grad()
def test_tiles_get_their_part_of_the_whole_frames_flow_in_every_window(monkeypatch, cied):
    torch.manual_seed(0)
    network, views = ORCANetLite(cied=cied, width=4, channels=4).eval(), []
    photo = torch.from_numpy(data.coffee()).permute(2, 0, 1)
    frames = [photo[:, 3 * time : 3 * time + 61, time**2 : time**2 + 301] for time in range(6)]
    whole, restore = network.restore(torch.stack(frames)[None] / 255).internals["flow"], network.restore
    monkeypatch.setattr(
        network, "restore", lambda clip, view, **rest: views.append(view) or restore(clip, view, **rest)
    )
    tiling = Tiling.of((61, 301), 216, network.limits)
    run = WindowRunner(network, network.limits, tiling)
    run(frames[:4], 2)
    run(frames[2:], 4)
    last_tile = views[-1].flow
    torch.testing.assert_close(
        last_tile[:, :, 1], whole[:, 2:, ..., tiling.columns[-1].start // 4 :], atol=0.01, rtol=0
    )
    backward = network.flow_between(torch.stack(frames[1:3])[None] / 255)[:, 1]
    assert backward.abs().mean() > 0.3
    assert torch.equal(last_tile[:, 0, 0], backward[..., tiling.columns[-1].start // 4 :])
