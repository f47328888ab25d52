"""From methods and data to the page and its figures."""

from collections.abc import Sequence
from pathlib import Path

from realweather.data.allweather_dataset import AllWeatherDataset
from realweather.media.files import atomic_output
from realweather.metrics.protocols import protocol_named
from realweather.reports.analysis.methods import load_methods
from realweather.reports.analysis.observing import Choice, observe
from realweather.reports.analysis.page import document
from realweather.reports.analysis.sources import AnalysisData
from realweather.utils.errors import RealWeatherError
from realweather.utils.imports import import_extra


def analyze(
    source: AnalysisData,
    weights: list[str],
    output: Path,
    *,
    folders: Sequence[str] = (),
    choice: Choice | None = None,
    protocol: str = "rgb",
    device: str = "auto",
    overwrite: bool = False,
) -> Path:
    """Write the page, and return the folder of its figures. With no method, the bundled weights are used."""
    for module in ("matplotlib", "sklearn", "mmcv"):
        import_extra(module, "plot", "analyze")
    if output.suffix.lower() not in (".html", ".htm") or output.is_dir():
        raise RealWeatherError(f"{output}: expected the name of an .html file")
    figures = output.with_name(f"{output.stem}-figures")
    if figures.exists() and not figures.is_dir():
        raise RealWeatherError(f"{figures}: a file is in the way of the figures' folder; choose another --output")
    for path in (output, figures):
        if path.exists() and not overwrite:
            raise RealWeatherError(f"{path}: exists already; --overwrite replaces it")
    from realweather.reports.analysis.figures import figure_folder
    from realweather.reports.analysis.sections import Sections
    from realweather.reports.analysis.style import printing

    definition, data, choice = protocol_named(protocol), source.open(), choice or Choice()
    if not weights and not folders:
        weights = ["utilityir-lite" if isinstance(data, AllWeatherDataset) else "orcanet-lite"]
    methods = load_methods(weights, list(folders), source, data.sequence_names(), device)
    names = [*data.sequence_names(), *(method.label for method in methods)]
    with atomic_output(output) as partial, figure_folder(figures) as folder, printing(names):
        observations = [observe(method, data, definition, choice) for method in methods]
        text = document(f"Weather removal on {source.path}", Sections(observations, definition, choice, folder))
        partial.write_text(text, encoding="utf-8", errors="replace")
    return figures
