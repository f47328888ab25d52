import pytest
import torch
from torch.utils.data import default_collate

from realweather.data.sample_key import SampleKey
from realweather.data.samples import degrade, view_of
from realweather.host.experiment import build_experiment
from realweather.host.launch import load_recipe
from realweather.losses.prompt_metric_loss import PromptMetricLoss

SMALL = [
    "network_g:depth=light",
    "network_g:width=8",
    "network_g:channels=8",
    "network_g:prompt_size=4",
    "speed:precision=fp32",
]


@pytest.fixture
def job(tmp_path):
    return build_experiment(
        load_recipe("orcanet_seud", is_train=True, debug=True, force=SMALL), tmp_path, is_train=True
    )


@pytest.fixture
def batch(job):
    return degrade(default_collate([job.datasets["train"][SampleKey(0, number)] for number in range(3)]))


def test_eq_26_by_hand(job, batch):
    terms = job.model.compute_losses(batch, 1)
    restoration = job.model.net_g.restore(batch["lq"], view_of(batch))
    assert set(terms) == {"l_pixel", "l_beta", "l_prompt"}
    torch.testing.assert_close(terms["l_pixel"], ((restoration.frames - batch["gt"]) ** 2 + 1e-3**2).sqrt().mean())
    torch.testing.assert_close(terms["l_beta"], 0.5 * ((restoration.estimates["beta"] - batch["beta"]) ** 2).mean())
    assert terms["l_prompt"] > 0


def test_the_step_minimises_the_weighted_sum_of_eq_26(job, batch):
    model = job.model
    with torch.no_grad():
        found = model.net_g.restore(batch["lq"], view_of(batch))
    pixel = ((found.frames - batch["gt"]) ** 2 + 1e-3**2).sqrt().mean()
    beta = ((found.estimates["beta"] - batch["beta"]) ** 2).mean()
    keys = (values[:, ::2].flatten(0, 1) for values in (found.estimates["static_prompt"], batch["types"]))
    prompt = PromptMetricLoss(loss_weight=1)(*keys, torch.ones(6))
    model.batches = [batch]
    model.update_learning_rate(1)
    model.optimize_parameters(1)
    assert model.get_current_log()["l_total"] == pytest.approx(float(pixel + 0.5 * beta + 0.2 * prompt), rel=1e-5)


def test_pairs_without_labels_train_on_pixels_alone(job, batch):
    terms = job.model.compute_losses(batch | {"labelled": torch.zeros_like(batch["labelled"])}, 1)
    assert terms["l_beta"] == terms["l_prompt"] == 0 < terms["l_pixel"]


def test_the_flow_network_waits_and_then_learns_at_a_quarter_of_the_rate(job):
    job.model.net_g.flow.requires_grad_(True)
    _, flow = job.model.parameter_groups()
    assert set(flow.parameters) == set(job.model.net_g.flow.parameters())
    assert (flow.lr_scale, flow.frozen_until) == (0.25, 4)
