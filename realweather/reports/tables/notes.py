"""What a reader must know of how a table's rows came about. It becomes a caption, so it names no file."""

from collections import defaultdict
from statistics import fmean

from realweather.options.schema import Options
from realweather.reports.table import MEASURES
from realweather.reports.tables.catalogue import PaperTable
from realweather.reports.tables.layout import Results
from realweather.reports.tables.recipes import checked, is_video


def training_notes(label_recipes: dict[str, Options], iterations: dict[str, int]) -> list[str]:
    """The budgets, and whatever stands in for a part of the papers' networks. Both arguments go by label."""
    labels = defaultdict(list)
    for label, given in label_recipes.items():
        recipe = checked(given)
        for fact in (_budget(recipe, iterations[label]), *_stand_ins(label, recipe)):
            labels[fact].append(label)
    facts = defaultdict(list)
    for fact, these in labels.items():
        facts["Each training" if len(these) == len(label_recipes) else " and ".join(these)].append(fact)
    return [f"{rows}: {'; '.join(these)}." for rows, these in facts.items()]


def spread_notes(table: PaperTable, results: list[Results]) -> list[str]:
    """How far the seeds of one model lie apart, in the table's first measure."""
    measure, runs = table.measures[0], defaultdict(list)
    for row, result in zip(table.rows, results, strict=True):
        if result and all(measure in figures for figures in result.values()):
            runs[row.repeats or row.label].append([figures[measure] for figures in result.values()])
    heading, decimals = MEASURES[measure]
    notes = []
    for label, seeds in runs.items():
        if len(seeds) > 1:
            spreads = [max(values) - min(values) for values in zip(*seeds, strict=True)]
            most = f" on average, and {max(spreads):.{decimals}f} at most" * (len(spreads) > 1)
            notes.append(f"{label}, spread of {heading} over {len(seeds)} seeds: {fmean(spreads):.{decimals}f}{most}.")
    return notes


def _budget(recipe: Options, iterations: int) -> str:
    data, gpus = recipe["datasets"]["train"], recipe["num_gpu"]
    batch = (
        data["batch_size_per_gpu"]
        * recipe["train"]["accumulation_steps"]
        * (gpus if isinstance(gpus, int) and gpus else 1)
    )
    frames = f", {data['num_frame']} frames" if is_video(data) else ""
    crops = f", {data['gt_size']}-pixel crops" if "gt_size" in data else ""
    return f"{iterations} iterations of {recipe['train']['optim_g']['type']}, batch {batch}{frames}{crops}"


def _stand_ins(label: str, recipe: Options) -> list[str]:
    network, perceptual = recipe["network_g"], recipe["train"].get("perceptual_opt") or {}
    if network["type"].endswith("Lite"):
        return [] if network["type"] in label else [f"{network['type']} stands in for the paper's network"]
    dehazes, aligns = network.get("cied"), network.get("propagation", True)
    found = {
        "one small U-Net stands in for Depth-Anything and the haze encoder": dehazes and network["depth"] == "light",
        "the true transmission and airlight are taught too": dehazes and recipe["train"].get("haze_opt"),
        "Depth-Anything starts at random": dehazes and network["depth"] != "light" and not network["depth_weights"],
        "Lucas-Kanade stands in for SPyNet": aligns and network.get("flow") == "lucas_kanade",
        "SPyNet starts at random": aligns and network.get("flow") == "spynet" and not network["flow_weights"],
        "VGG-16 is random": not perceptual.get("weights", True),
    }
    return [fact for fact, holds in found.items() if holds]
