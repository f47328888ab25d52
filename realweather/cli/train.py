"""`realweather train`: the same arguments as basicsr/train.py."""

from pathlib import Path

import typer

# The launcher reads the arguments, --help included, so that both ways of starting it agree.
PASS_THROUGH = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}


def train(context: typer.Context) -> None:
    """Train a network from a recipe: -opt FILE_OR_RECIPE_NAME."""
    from realweather.host import launch

    launch.train(context.args, Path.cwd())
