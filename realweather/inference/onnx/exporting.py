"""Writes an ONNX file, and keeps it only if ONNX Runtime agrees with torch at another size."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from realweather.archs.base import RestorationNetwork
from realweather.archs.orcanet.orcanet_arch import ORCANet
from realweather.data.sources.builtin import builtin_clips
from realweather.inference.onnx.graphs import PhotoGraph, VideoGraph
from realweather.media.files import atomic_output
from realweather.metrics.protocols import protocol_named
from realweather.utils.errors import RealWeatherError
from realweather.utils.imports import import_extra
from realweather.utils.progress import progress_bar

FORMAT_VERSION = 1
OPSET = 18  # The oldest that torch writes without converting.
LEAST_DECIBELS = 45
DEFAULT_WINDOW, LONGEST_WINDOW = 4, 16
# One is wide and one tall, and they need different paddings. The second is small, for speed, but pads to a multiple
# of 32, where the exported Lucas-Kanade flow has the same borders as torch's.
TRACED_SIZE, CHECKED_SIZE = (275, 339), (187, 125)


def export_onnx(
    network: RestorationNetwork, path: Path, *, window: int | None = None, overwrite: bool = False
) -> float:
    """Write the graph, whose video form restores `window` frames at a time. Return its PSNR against torch."""
    for module in ("onnxscript", "onnxruntime"):
        import_extra(module, "onnx", "An ONNX file")
    graph = _graph(network, window).eval()
    with progress_bar() as progress, atomic_output(path, durable=True, overwrite=overwrite) as partial, torch.no_grad():
        task = progress.add_task("Converting, which can take minutes", total=2)
        try:
            _convert(graph).save(partial, external_data=False)
            progress.update(task, advance=1, description="Checking")
            decibels = _agreement(graph, partial)
        except (RealWeatherError, OSError):
            raise
        except Exception as error:  # The exporter and the runtime share no base class, and report at great length.
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            raise RealWeatherError(f"{path}: this network cannot be written as ONNX of free size ({cause})") from error
        finally:
            progress.remove_task(task)
        if not decibels >= LEAST_DECIBELS:
            raise RealWeatherError(
                f"{path}: not kept: ONNX Runtime agrees with torch to {decibels:.1f} dB, and {LEAST_DECIBELS} is needed"
            )
    return decibels


def _graph(network: RestorationNetwork, window: int | None) -> PhotoGraph | VideoGraph:
    if isinstance(network, ORCANet):
        if window is not None and not 1 <= window <= LONGEST_WINDOW:
            raise RealWeatherError(f"--window: expected 1 to {LONGEST_WINDOW} frames, got {window}")
        return VideoGraph(network, window or DEFAULT_WINDOW)
    if network.limits.lookahead:
        raise RealWeatherError("of the video networks, only ORCANet and ORCANetLite can be written as ONNX")
    if window is not None:
        raise RealWeatherError("--window is for video networks, and this one restores photos")
    return PhotoGraph(network)


def _convert(graph: PhotoGraph | VideoGraph) -> Any:
    sides = {2: "height", 3: "width"}
    header = {"format_version": FORMAT_VERSION}
    if isinstance(graph, VideoGraph):
        header |= {"window": graph.keep, "lookahead": graph.network.limits.lookahead}
        example: tuple[Tensor, ...] = torch.zeros(graph.length, 3, *TRACED_SIZE), torch.zeros(7)
        shapes, outputs = [sides, {0: "state_size"}], ["restored", "next_state"]
    else:
        example, shapes, outputs = (torch.zeros(1, 3, *TRACED_SIZE),), [sides], ["restored"]
    with _quietly():
        program: Any = torch.onnx.export(
            graph,
            example,
            dynamic_shapes=shapes,
            output_names=outputs,
            opset_version=OPSET,
            optimize=False,
            verbose=False,
        )
        _simplify(model := program.model)
    if own := {f"{node.domain}.{node.op_type}" for node in model.graph.all_nodes() if node.domain}:
        raise ValueError(f"{min(own)} is not a standard operator")
    for node in model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with the paths of the machine that exported.
    for axis, name in sides.items():
        model.graph.outputs[0].shape[axis] = name
    for state in model.graph.outputs[1:]:
        state.shape[0] = "next_state_size"
    model.metadata_props["realweather"] = json.dumps(header)
    return program


def _simplify(model: Any) -> None:
    """The exporter's own optimiser, but for its rewriting rules, which break a graph that clamps one tensor twice."""
    from onnx_ir.passes import common as passes
    from onnxscript import optimizer

    optimizer.inline(model)
    optimizer.fold_constants(model, onnx_shape_inference=True)
    for step in (
        passes.RemoveUnusedNodesPass(),
        passes.RemoveUnusedOpsetsPass(),
        passes.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0),
        passes.DeduplicateInitializersPass(),
        passes.NameFixPass(),
    ):
        step(model)


def _agreement(graph: PhotoGraph | VideoGraph, path: Path) -> float:
    """On a moving, misty and speckled sample. A video gets two windows, so that the state is used."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 4
    session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    count = graph.keep + graph.length if isinstance(graph, VideoGraph) else 1
    clip = torch.from_numpy(builtin_clips("val", count, CHECKED_SIZE)["coffee"]).permute(0, 3, 1, 2) / 255
    specks = torch.rand(clip.shape[-2:], generator=torch.Generator().manual_seed(0)) < 0.03
    clip = (0.35 + 0.5 * clip + 0.3 * specks).clamp(0, 1).contiguous()
    if isinstance(graph, PhotoGraph):
        ours, theirs = graph(clip), session.run(None, {"image": clip.numpy()})[0]
    else:
        our_state, their_state = torch.zeros(1), torch.zeros(1).numpy()
        for frames in (clip[: graph.length], clip[graph.keep :]):
            ours, our_state = graph(frames, our_state)
            theirs, their_state = session.run(None, {"frames": frames.numpy(), "state": their_state})
    return protocol_named("rgb").decibels(float((ours - torch.from_numpy(theirs)).square().mean()))


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns of its own internals, about which a user can do nothing."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
