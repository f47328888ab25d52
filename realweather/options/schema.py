"""The typed definition of a recipe. It gives the checking, the defaults and docs/options.md."""

import re
from typing import Annotated, Any, Literal

from annotated_types import Ge, Gt, Le, Lt
from pydantic import AfterValidator

from realweather.options.section import Section

Count = Annotated[int, Ge(1)]
Fraction = Annotated[float, Ge(0), Lt(1)]
Natural = Annotated[int, Ge(0)]
Options = dict[str, Any]
Proportion = Annotated[float, Ge(0), Le(1)]


def _one_folder(name: str) -> str:
    if not name.strip(". ") or re.search(r"[/\\\x00-\x1f]", name) or len(name.encode()) > 200:
        raise ValueError(f"expected the name of one folder, up to 200 bytes, got {name!r}")
    return name


FolderName = Annotated[str, AfterValidator(_one_folder)]


class Recipe(Section):
    """Beside `extends` and `debug`."""

    name: FolderName
    """The folder under experiments/ or results/. The file's stem if left out; never inherited."""
    model_type: str = "WeatherModel"
    """`ORCANetModel`, `UtilityIRModel`, `WeatherModel` or a subclass. Any other model goes to BasicSR as it is."""
    num_gpu: Literal["auto"] | Natural = "auto"
    """0 forces the CPU. Otherwise each process takes one GPU, if there is any."""
    manual_seed: Annotated[int, Ge(0), Lt(2**31)] = 0
    """Decides the first weights, the order of the data and the weather."""
    scale: Count = 1
    """Passed to every data set, for BasicSR's super-resolution ones."""
    datasets: Options
    """`train` and any number of `val`, `val_<word>`; in a test recipe `test`, `test_<word>`."""
    network_g: Options | None = None
    """`type` and that network's options. Null takes them from the weights. A test recipe may override some."""
    path: Options | None = None
    """Weights to start from."""
    train: Options | None = None
    """Length, optimiser, schedule and losses."""
    speed: Options | None = None
    """How training and validation are accelerated."""
    val: Options | None = {}
    """Validation and testing; null switches validation off."""
    logger: Options | None = None
    """Logging and saving."""
    dist_params: Options | None = None
    """Several processes."""
    find_unused_parameters: bool = False
    """As in BasicSR: for several processes, if a network of your own uses other layers from step to step."""


class Dataset(Section):
    """Keys of every data set, beside those of its type."""

    name: FolderName
    """Names the set in logs and results. Its key under `datasets` if left out."""
    type: str
    """A data set in BasicSR's registry."""
    batch_size_per_gpu: Count = 1
    """Training samples in one forward pass of one process."""
    num_worker_per_gpu: Natural = 4
    """Loading processes for each training process; 0 loads in the training process."""
    worker_start: Literal["fork", "spawn", "forkserver"] | None = None
    """How loading processes start; null is the platform's default."""
    pin_memory: bool = True
    """Page-locked batches, so that copies to a GPU do not block."""


# BasicSR's keys without a job here: the data is one stream as long as the run, always shuffled and prefetched.
IDLE_DATASET_KEYS = frozenset(
    {"dataset_enlarge_ratio", "num_prefetch_queue", "persistent_workers", "phase", "prefetch_mode", "use_shuffle"}
)


class Paths(Section):
    """Relative paths start at the working directory."""

    pretrain_network_g: str | None = None
    """Weights to test or to fine-tune: a checkpoint, an export, another method's file or a name. Unused on resuming."""
    param_key_g: str | None = None
    """`params` or `params_ema`; null takes the EMA weights where there are any."""
    strict_load_g: bool = True
    """False skips tensors that are missing or have another shape, and logs them."""
    resume_state: str | None = None
    """A `.state` file to continue from. `--auto_resume` prefers the run's own newest."""


class Optimizer(Section):
    """Edits take effect on resuming, but for `type`, which is refused."""

    type: Literal["Adam", "AdamW", "Muon"] = "Adam"
    """Muon orthogonalises the updates of matrices."""
    lr: Annotated[float, Gt(0)]
    """The rate that the schedule starts from."""
    betas: tuple[Fraction, Fraction] = (0.9, 0.999)
    """Decay of the first and second moments."""
    weight_decay: Annotated[float, Ge(0)] = 0
    """Added to the gradient in Adam; decoupled in the others."""


class Train(Section):
    """Every further key `<name>_opt` is a loss: `type` and its options, or null. A model may add keys."""

    total_iter: Count
    """Optimiser steps in the whole run."""
    warmup_iter: Annotated[int, Ge(-1)] = 0
    """The rate rises linearly, and is full at this iteration."""
    ema_decay: Fraction = 0.999
    """Decay of the averaged weights, held below (1 + t) / (10 + t) at iteration t; 0 averages nothing."""
    optim_g: Optimizer
    """The optimiser."""
    scheduler: Options | None = None
    """`type` and that schedule's options; null keeps the rate constant."""
    clip_grad_norm: Annotated[float, Gt(0)] | None = None
    """The largest norm of the whole gradient."""
    accumulation_steps: Count = 1
    """Batches whose gradients are averaged in one iteration."""
    max_skipped_steps: Count = 20
    """The run stops once this many steps in a row had a non-finite loss or gradient."""


class Speed(Section):
    """See docs/training.md."""

    tuned: bool = True
    """False is plain fp32 PyTorch, whatever the other keys say, but for `recompute`."""
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    """`auto` is bf16 where the hardware has it. Weights and optimiser stay in fp32."""
    compile: Literal["auto"] | bool = "auto"
    """Compile the network's repeated units. `auto`: on a GPU, with 2,000 or more iterations to go."""
    cuda_graph: bool = False
    """Replay the whole step as one CUDA graph."""
    recompute: Literal["auto"] | bool = "auto"
    """Recompute the repeated units' activations in the backward pass. `auto`: on a GPU that could not hold them."""


class Validation(Section):
    """Training validates the EMA weights, and always once at its end."""

    val_freq: Count = 5000
    """Iterations between validations."""
    save_img: bool = False
    """Write every restored frame as a PNG."""
    metrics: Options | None = None
    """Name: `type`, its options, and `better: higher` or `lower`. Null is RGB `psnr` and `ssim`.
    The first metric on the first set chooses net_g_best.pth."""
    restorer: Options = {}
    """Keyword options of `Restorer`, such as `passes`."""


class Wandb(Section):
    """It needs the extra `wandb`, and copies what TensorBoard gets."""

    project: str | None = None
    """Null switches it off, as in BasicSR."""
    resume_id: str | None = None
    """The id of a wandb run to continue."""
    mode: Literal["online", "offline"] | None = None
    """`offline` writes to wandb/, for `wandb sync`. Null follows WANDB_MODE and wandb's settings."""


class Logger(Section):
    """A run also saves when it ends or is interrupted."""

    print_freq: Count = 100
    """Iterations between log lines. Losses are means since the line before."""
    save_checkpoint_freq: Count = 5000
    """Iterations between saves."""
    keep_checkpoints: Count | None = None
    """Keep only this many numbered checkpoints and states; null keeps all. The best is always kept."""
    use_tb_logger: bool = True
    """Write curves and pictures to tb_logger/."""
    wandb: Wandb | None = None
    """Weights & Biases."""


class Distribution(Section):
    """Used with `--launcher`."""

    backend: Literal["nccl", "gloo"] = "nccl"
    """How GPUs exchange gradients. CPUs always use gloo."""
    port: Annotated[int, Ge(1), Le(65535)] = 29500
    """The meeting port under `--launcher slurm`, unless MASTER_PORT is set."""
    timeout_minutes: Count = 120
    """How long a process waits for the others, for instance during a validation."""


def as_list(value: Any) -> list:
    """The values of a key that takes one, several or null."""
    if isinstance(value, list | tuple):
        return list(value)
    return [] if value is None else [value]
