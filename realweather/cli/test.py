"""`realweather test`: the same arguments as basicsr/test.py."""

from pathlib import Path

import typer


def test(context: typer.Context) -> None:
    """Test a network from a recipe: -opt FILE_OR_RECIPE_NAME."""
    from realweather.host import launch

    launch.test(context.args, Path.cwd())
