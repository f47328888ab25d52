"""The `realweather` program."""

import gc
import sys
from collections.abc import Callable
from functools import wraps
from importlib.metadata import version
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

import typer

from realweather.cli import (
    analyze,
    demo,
    doctor,
    download,
    evaluate,
    export,
    lmdb,
    page,
    restore,
    synthesize,
    table,
    test,
    train,
)
from realweather.utils.errors import RealWeatherError
from realweather.utils.imports import IMPORT_HELP, import_user_code

app = typer.Typer(
    help="Remove rain, snow, haze and raindrops from video and photos.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"realweather {version('realweather')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    pass


def _with_imports(command: Callable[..., None]) -> Callable[..., None]:
    """The command with the option `--import`. Typer reads options from the signature."""

    @wraps(command)
    def run(imports: list[str] | None = None, **arguments: Any) -> None:
        import_user_code(imports or [])
        command(**arguments)

    option = Annotated[list[str] | None, typer.Option("--import", metavar="MODULE_OR_FILE", help=IMPORT_HELP)]
    own = signature(command).parameters.values()
    extra = Parameter("imports", Parameter.KEYWORD_ONLY, default=None, annotation=option)
    run.__signature__ = Signature([*own, extra])  # type: ignore[attr-defined]
    run.__annotations__ = command.__annotations__ | {"imports": option}
    return run


for _command in (
    restore.restore,
    page.app,
    evaluate.evaluate,
    table.table,
    analyze.analyze,
    export.export,
    download.download,
    synthesize.synthesize,
    lmdb.lmdb,
    demo.demo,
    doctor.doctor,
):
    app.command()(_with_imports(_command))
app.command(context_settings=train.PASS_THROUGH)(train.train)
app.command(context_settings=train.PASS_THROUGH)(test.test)


def main() -> None:
    gc.freeze()  # The libraries stay to the end. Walking them again, and at exit, would take a second.
    try:
        app()
    except (RealWeatherError, OSError) as error:
        sys.exit(f"error: {error}")
