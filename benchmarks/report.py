"""Turns the results of compare.py into Markdown tables and an SVG chart."""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from turns import ENGINES, REFERENCE_ENGINE, SPINDLE_ENGINE

Results = dict[str, Any]
Cells = dict[str, str]

LABELS = {"spindle": "Spindle", "onnxruntime": "ONNX Runtime", "openvino": "OpenVINO", "ncnn": "ncnn"}
COLOURS = {"spindle": "#d1495b", "onnxruntime": "#30638e", "openvino": "#6fa8c9", "ncnn": "#b8c4cc"}
PEERS = tuple(engine for engine in ENGINES if engine != SPINDLE_ENGINE)
VALUES_PER_WORD = {"f32": 1, "bf16": 2, "int8": 4}
RIVALS = {"vs ONNX Runtime": (REFERENCE_ENGINE,), "vs best peer": PEERS}


@dataclass(frozen=True)
class Measure:
    title: str
    turns: str
    figure: str
    engines: tuple[str, ...] = ENGINES

    def samples(self, model: Results) -> dict[str, list[float]]:
        turns = {engine: result[self.turns] for engine, result in model["engines"].items() if engine in self.engines}
        return {engine: [turn[self.figure] for turn in taken] for engine, taken in turns.items() if taken}

    def medians(self, model: Results) -> dict[str, float]:
        return {engine: median(values) for engine, values in self.samples(model).items()}

    def lead(self, model: Results, rivals: tuple[str, ...]) -> float | None:
        """How many times smaller Spindle's figure is than the best of the rivals'."""
        medians = self.medians(model)
        best = min((medians[rival] for rival in rivals if rival in medians), default=0)
        ours = medians.get(SPINDLE_ENGINE, 0)
        return best / ours if best > 0 and ours > 0 else None


RUN = Measure("One run, ms", "turns", "run_ms")
MEASURES = (
    RUN,
    Measure("Start-up from ONNX, ms", "turns", "startup_ms", tuple(name for name in ENGINES if name != "ncnn")),
    Measure("Start-up from each engine's own cached form, ms", "cached_turns", "startup_ms"),
    Measure("Peak memory, MiB", "turns", "peak_mb"),
)


def floor_ms(model: Results, results: Results) -> float:
    """Weights that fit in the last cache need not come from memory."""
    machine, per_word = results["machine"], VALUES_PER_WORD[results["settings"]["precision"]]
    streamed = model["weight_bytes"] if model["weight_bytes"] / per_word > machine["cache_bytes"] else 0
    return float(max(model["flops"] / machine["gflops"], streamed / machine["read_gb_per_s"]) / per_word / 1e6)


def number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}"


def with_spread(values: list[float]) -> str:
    middle = median(values)
    return f"{number(middle)} ±{(max(values) - min(values)) / 2 / abs(middle):.0%}"


def model_row(measure: Measure, model: Results, results: Results) -> Cells:
    cells = {LABELS[engine]: with_spread(values) for engine, values in measure.samples(model).items()}
    cells |= {title: f"{lead:.2f}x" for title, rivals in RIVALS.items() if (lead := measure.lead(model, rivals))}
    if measure is RUN:
        cells["Floor"] = number(floor_ms(model, results))
        if SPINDLE_ENGINE in model["engines"]:
            cells["Error"] = f"{model['engines'][SPINDLE_ENGINE]['error']:.0e}"
    return cells


def mean_row(measure: Measure, models: list[Results]) -> Cells:
    leads = {title: [measure.lead(model, rivals) or 0 for model in models] for title, rivals in RIVALS.items()}
    return {title: f"**{geometric_mean(values):.2f}x**" for title, values in leads.items() if all(values)}


def table(measure: Measure, results: Results) -> str:
    rows = {name: model_row(measure, model, results) for name, model in results["models"].items()}
    rows["Geometric mean"] = mean_row(measure, list(results["models"].values()))
    titles = (*LABELS.values(), "Floor", *RIVALS, "Error")
    columns = [title for title in titles if any(title in cells for cells in rows.values())]
    lines = [[measure.title, *columns], ["---", *["---:"] * len(columns)]]
    lines += [[name, *(cells.get(title, "") for title in columns)] for name, cells in rows.items() if cells]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if columns else ""


def conditions(results: Results) -> str:
    machine, settings = results["machine"], results["settings"]
    peers = ", ".join(f"{LABELS[engine]} {version}" for engine, version in machine["versions"].items())
    return (
        f"{machine['cpu']}{', capped at AVX2' if settings['avx2'] else ''}: {machine['gflops']:.0f} GFLOP/s, "
        f"{machine['read_gb_per_s']:.0f} GB/s. {settings['precision']}, "
        f"batch {settings['batch']}, threads {settings['threads']}, "
        f"callers {settings['callers']}. Median of {settings['rounds']} rounds ± half their range. {peers}"
    )


def draw_chart(results: Results, path: Path) -> None:
    """One group of bars for each model: speed as a multiple of the best peer's."""
    models = {name: RUN.medians(model) for name, model in results["models"].items()}
    best = [min(ms for engine, ms in medians.items() if engine in PEERS) for medians in models.values()]
    engines = [engine for engine in ENGINES if any(engine in medians for medians in models.values())]
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    axes = figure.subplots()
    width = 0.8 / len(engines)
    for slot, engine in enumerate(engines):
        speeds = [peer / medians.get(engine, float("inf")) for peer, medians in zip(best, models.values(), strict=True)]
        places = [index - 0.4 + (slot + 0.5) * width for index in range(len(models))]
        bars = axes.bar(places, speeds, width, label=LABELS[engine], color=COLOURS[engine])
        if engine == SPINDLE_ENGINE:
            axes.bar_label(bars, fmt="{:.2f}x", fontsize=8)
    axes.axhline(1, color="black", linewidth=0.5)
    axes.set_xticks(range(len(models)), list(models), rotation=25, horizontalalignment="right")
    axes.set_ylabel("Speed (best peer = 1)")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(engines), frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "spindle"}):
        figure.savefig(path, metadata={"Date": None})


def publish(results: Results, chart: Path | None) -> None:
    print("\n\n".join(filter(None, [conditions(results), *(table(measure, results) for measure in MEASURES)])))
    if chart:
        draw_chart(results, chart)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="JSON files of runs with the same settings")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw")
    args = parser.parse_args()
    results, *others = (json.loads(path.read_text()) for path in args.results)
    for other in others:
        if other["settings"] != results["settings"]:
            parser.error("the runs have different settings")
        results["models"] |= other["models"]
    publish(results, args.chart)


if __name__ == "__main__":
    main()
