"""Times ncnn files on Vulkan in Spindle and in ncnn, and Spindle's load with a cold and a filled pipeline cache.

Each turn is a fresh process. It needs only numpy and ncnn, and without ncnn it times Spindle alone.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from ncnn_files import copy_with_weights, image_shape, read_layers

MODELS = ("squeezenet", "mobilenet_v2", "mobilenet_v3", "resnet18", "resnet50", "vision_transformer")
FEWEST_RUNS = 3
TOLERANCES = {"f32": 1e-4, "f16": 3e-2}
# Mesa's and NVIDIA's switches. Other drivers keep their caches on.
NO_DRIVER_CACHE = {"MESA_SHADER_CACHE_DISABLE": "true", "__GL_SHADER_DISK_CACHE": "0"}
# A cold start finds all of these empty.
CACHE_PLACES = ("SPINDLE_CACHE_DIR", "MESA_SHADER_CACHE_DIR", "__GL_SHADER_DISK_CACHE_PATH")
Figures = dict[str, Any]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--graphs", type=Path, help="the folder of .param files; those without a .bin get weights")
    parser.add_argument("--models", nargs="*", default=MODELS, help="the models whose runs are timed")
    parser.add_argument("--load", nargs="*", default=["mobilenet_v3"], help="the models whose loads are timed")
    parser.add_argument("--precision", choices=TOLERANCES, default="f32")
    parser.add_argument("--rounds", type=int, default=5, help="turns for each engine")
    parser.add_argument("--seconds", type=float, default=1, help="timed part of a turn")
    parser.add_argument("--spindle", default="spindle", help="the program to time")
    parser.add_argument("--ncnn-turn", type=Path, help=argparse.SUPPRESS)
    return parser.parse_args()


def ends_of(model: Path) -> tuple[str, str]:
    layers = read_layers(model)
    return layers[0].outputs[0], layers[-1].outputs[0]


def scores_of(model: Path) -> str:
    """What is compared, since a last softmax can hide an error."""
    last = read_layers(model)[-1]
    return last.inputs[0] if last.type == "Softmax" else last.outputs[0]


def ncnn_turn(args: argparse.Namespace) -> None:
    ncnn: Any = import_module("ncnn")
    model, folder = args.ncnn_turn, args.ncnn_turn.parent
    wanted = os.environ["SPINDLE_VULKAN_DEVICE"]
    device = next(i for i in range(ncnn.get_gpu_count()) if ncnn.get_gpu_info(i).device_name().startswith(wanted))
    with ncnn.Net() as net:
        net.opt.use_vulkan_compute = True
        net.set_vulkan_device(device)
        for lowering in ("fp16_packed", "fp16_storage", "fp16_arithmetic"):
            setattr(net.opt, f"use_{lowering}", args.precision == "f16")
        if net.load_param(str(model)) or net.load_model(str(model.with_suffix(".bin"))):
            sys.exit(f"ncnn cannot load {model}")
        pixels = np.load(folder / "input.npy")
        image, (source, result) = ncnn.Mat(pixels).clone(), ends_of(model)
        scores = scores_of(model)
        times: list[float] = []
        # The first run is not timed.
        while len(times) <= FEWEST_RUNS or sum(times[1:]) < args.seconds:
            start = time.perf_counter()
            with net.create_extractor() as extractor:
                extractor.input(source, image)
                output = np.array(extractor.extract(result if times else scores)[1])
            times.append(time.perf_counter() - start)
            if len(times) == 1:
                np.save(folder / "ncnn.npy", output)
    print(json.dumps({"median_ms": 1e3 * statistics.median(times[1:])}))


def execute(command: list[str | Path], **variables: str) -> str:
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{command[0]} failed with status {done.returncode}:\n{done.stderr}")
    return done.stdout


def spindle_command(verb: str, model: Path, folder: Path, args: argparse.Namespace) -> list[str | Path]:
    device = ["--device=vulkan", f"--precision={args.precision}"]
    return [args.spindle, verb, model, f"--input={ends_of(model)[0]}={folder / 'input.npy'}", *device]


def summary(times: list[float]) -> str:
    return f"{statistics.median(times):.2f} ({min(times):.2f} to {max(times):.2f})"


def difference(model: Path, folder: Path, args: argparse.Namespace) -> str:
    execute([*spindle_command("run", model, folder, args), f"--output={scores_of(model)}={folder / 'spindle.npy'}"])
    ours, theirs = (np.load(folder / f"{engine}.npy").ravel() for engine in ("spindle", "ncnn"))
    error = float(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))
    return f"{error:.0e}" + ("" if error <= TOLERANCES[args.precision] else " DIFFERS")


def compare(model: Path, folder: Path, args: argparse.Namespace) -> float | None:
    """Prints the model's row, and gives Spindle's lead."""
    options = [f"--seconds={args.seconds}", f"--precision={args.precision}"]
    ours: list[Figures] = []
    theirs: list[float] = []
    for _ in range(args.rounds):
        ours.append(json.loads(execute([*spindle_command("bench", model, folder, args), "--json", options[0]])))
        if find_spec("ncnn"):
            command: list[str | Path] = [sys.executable, __file__, f"--ncnn-turn={model}", *options]
            device = ours[0]["device"].split(", Vulkan")[0]
            theirs.append(json.loads(execute(command, SPINDLE_VULKAN_DEVICE=device))["median_ms"])
    times = [figures["median_ms"] for figures in ours]
    lead = statistics.median(theirs) / statistics.median(times) if theirs else None
    peer = [summary(theirs), f"{lead:.2f}x", difference(model, folder, args)] if theirs else ["", "", ""]
    counts = [str(ours[0][key]) for key in ("dispatches", "barriers", "submits", "cpu_fallback_nodes")]
    print("|", " | ".join([model.name.split(".")[0], summary(times), *peer, *counts]), "|", flush=True)
    return lead


def time_loads(model: Path, folder: Path, args: argparse.Namespace) -> None:
    """A driver may compile as late as the first run, so that counts too."""
    command = [*spindle_command("bench", model, folder, args), "--json", "--runs=1"]
    print(f"\nLoad and first run of {model.name}, less a steady run, in ms\n")
    print("| The driver's own cache | Cold | Cached | Ratio |\n|---|---|---|---|")
    for label, variables in (("off", NO_DRIVER_CACHE), ("on", {})):
        turns: dict[bool, list[float]] = {False: [], True: []}
        for _ in range(args.rounds):
            places = dict.fromkeys(CACHE_PLACES, tempfile.mkdtemp(dir=folder))
            for _ in turns:
                figures = json.loads(execute(command, **places, **variables))
                spent = figures["load_ms"] + figures["first_run_ms"] - figures["median_ms"]
                turns[figures["pipeline_cache_hit"]].append(spent)
        cold, cached = turns.values()
        ratio = statistics.median(cold) / statistics.median(cached)
        print(f"| {label} | {summary(cold)} | {summary(cached)} | {ratio:.2f}x |", flush=True)


def prepared(name: str, folder: Path, args: argparse.Namespace) -> Path:
    model = folder / f"{name}.param"
    copy_with_weights(args.graphs / model.name, model)
    np.save(folder / "input.npy", np.random.default_rng(0).uniform(-1, 1, image_shape(model)).astype(np.float32))
    return model


def main() -> None:
    args = parse_arguments()
    if args.ncnn_turn:
        ncnn_turn(args)
        return
    print(execute([args.spindle, "devices"]).splitlines()[-1], f"({args.precision})\n")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if args.models:
            print(
                "| Model | Spindle, ms | ncnn, ms | Lead | Difference | Dispatches | Barriers | Submits | CPU steps |"
            )
            print("|---" * 9 + "|")
        if leads := [lead for name in args.models if (lead := compare(prepared(name, folder, args), folder, args))]:
            print(f"\nGeometric mean of the leads: {statistics.geometric_mean(leads):.2f}x")
        for name in args.load:
            time_loads(prepared(name, folder, args), folder, args)


if __name__ == "__main__":
    main()
