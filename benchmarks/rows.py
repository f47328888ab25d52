"""Every row, those with a target first, since a time limit cuts from the end."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from benchmarks import commands, restoring, training
from benchmarks.setting import Results, Setting


class Row(NamedTuple):
    measure: Callable[[Setting], Results]
    compiles: bool = False


def all_rows(setting: Setting) -> dict[str, Row]:
    def sizes(small: tuple[int, int], *, reduce: bool = False) -> dict[str, tuple[int, int]]:
        """The papers' networks are too slow on a CPU for the full sizes."""
        divisor = setting.pick(1, 4 if reduce else 1, 12)
        both = {"small": small, "large": (1080, 1920)}
        return {name: (height // divisor, width // divisor) for name, (height, width) in both.items()}

    rows = {"train/orcanet": Row(training.orcanet, True), "train/utilityir": Row(training.utilityir, True)}
    graphs = {}
    networks = [
        ("orcanet", restoring.video, "orcanet_seud", (480, 864), True),
        ("utilityir", restoring.photo, "utilityir_allweather", (480, 720), True),
        ("orcanet-lite", restoring.video, "orcanet_lite", (480, 864), False),
        ("utilityir-lite", restoring.photo, "utilityir_lite", (480, 720), False),
    ]
    for network, measure, recipe, small, papers in networks:
        for name, size in sizes(small, reduce=papers).items():
            row = partial(measure, recipe=recipe, size=size, compiles=papers)
            rows[f"restore/{network}/{name}"] = Row(row, papers)
            if papers and setting.gpu and name == "small":  # Only there do kernel launches matter.
                graphs[f"restore/{network}/graph"] = Row(partial(row, graph=True))
    for command in (commands.synthesis, commands.evaluate):
        for name, size in sizes((480, 864)).items():
            rows[f"{command.__name__}/{name}"] = Row(partial(command, size=size))
    for network in ("orcanet", "utilityir"):
        rows[f"train/{network}-lite"] = Row(partial(training.lite, recipe=f"{network}_lite"))
    rows["start-up"] = Row(commands.start_up)
    return dict(
        sorted((rows | graphs).items(), key=lambda row: not (row[1].compiles or row[0].startswith("synthesis")))
    )
