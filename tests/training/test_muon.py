import pytest
import torch

from realweather.training.muon import Muon, orthogonalise


@pytest.mark.parametrize("shape", [(3, 16, 64), (3, 64, 16)])
def test_orthogonalising_keeps_the_singular_vectors_and_levels_the_values(shape):
    torch.manual_seed(0)
    matrices = torch.randn(shape) * torch.logspace(-1, 0, shape[-1])
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    middle = left.mT @ orthogonalise(matrices) @ right.mT
    values = middle.diagonal(dim1=1, dim2=2)
    assert 0.6 < values.min() < values.max() < 1.25
    torch.testing.assert_close(middle, values.diag_embed(), atol=1e-3, rtol=0)


def test_a_dead_units_last_momentum_is_dropped():
    matrices = torch.eye(16)[None]
    matrices[0, 0] = 1e-36
    assert orthogonalise(matrices)[0].abs().sum(1).nonzero().flatten().tolist() == list(range(1, 16))


@pytest.mark.parametrize("bf16", [False, True])
def test_a_kernel_moves_as_torchs_muon_moves_its_matrix(bf16):
    torch.manual_seed(0)
    kernel = torch.nn.Parameter(torch.randn(16, 8, 3, 3).contiguous(memory_format=torch.channels_last))
    matrix = torch.nn.Parameter(kernel.detach().flatten(1).clone())
    ours = Muon([kernel], lr=0.1, weight_decay=0.1, bf16=bf16)
    theirs = torch.optim.Muon([matrix], lr=0.1, weight_decay=0.1, momentum=0.9, adjust_lr_fn="match_rms_adamw")
    for _ in range(3):
        matrix.grad = torch.randn_like(matrix)
        kernel.grad = matrix.grad.view_as(kernel).clone()
        ours.step()
        theirs.step()
    # torch's iteration runs in bf16.
    torch.testing.assert_close(kernel.flatten(1), matrix, atol=5e-3, rtol=0)


def test_vectors_converge_too():
    bias = torch.nn.Parameter(torch.zeros(4))
    optimizer = Muon([bias], lr=0.05)
    for _ in range(200):
        bias.grad = bias.detach() - 1
        optimizer.step()
    torch.testing.assert_close(bias.detach(), torch.ones(4), atol=0.01, rtol=0)
