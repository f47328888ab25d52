"""`realweather demo`."""

from pathlib import Path
from typing import Annotated

import typer

from realweather.reports.demo import SIDE_BY_SIDE, run_demo


def demo(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder to work in. An earlier demo there is replaced.")
    ] = Path("results/demo"),
    iterations: Annotated[int, typer.Option(min=1, help="Iterations of fine-tuning.")] = 100,
    frames: Annotated[int, typer.Option(min=2, max=600, help="Frames in the clip.")] = 48,
) -> None:
    """Put weather on a built-in sample, train briefly, restore it, and score the result."""
    for name, psnr in run_demo(output, iterations=iterations, frames=frames).items():
        typer.echo(f"{name:>10}: {psnr:5.2f} dB RGB PSNR")
    typer.echo(f"Before and after: {typer.format_filename(output / SIDE_BY_SIDE)}")
