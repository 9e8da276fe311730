"""Times a stream of texts of many lengths, one at a time, through all-MiniLM-L6-v2 as published."""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from numpy.typing import NDArray

from peers import OnnxRuntime, OpenVino
from report import LABELS, with_spread
from suite import MODELS_DIR, SPINDLE, TOLERANCE, TRAINED_MINILM, ModelFiles, relative_error
from turns import REFERENCE_ENGINE, SPINDLE_ENGINE, Figures, execute

# pnnx fixes the length, so ncnn cannot take part.
STREAM_PEERS: dict[str, type[OnnxRuntime | OpenVino]] = {REFERENCE_ENGINE: OnnxRuntime, "openvino": OpenVino}
SHORTEST, MEDIAN, LONGEST = 4, 20, 256


def draw_tokens(count: int) -> NDArray[np.int64]:
    """A row for each text, padded with zeros. Lengths are log-normal."""
    random = np.random.default_rng(0)
    lengths = random.lognormal(np.log(MEDIAN), 0.9, (count, 1)).round().clip(SHORTEST, LONGEST)
    return random.integers(1000, 30000, (count, LONGEST)) * (np.arange(LONGEST) < lengths)


def peer_turn(args: argparse.Namespace) -> None:
    """Like Spindle, a peer first runs one text untimed, so that start-up is left out."""
    rows = [row[None, : np.count_nonzero(row)].copy() for row in np.load(args.scratch / "tokens.npy")]
    texts = [{"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": ids * 0} for ids in rows]
    peer = STREAM_PEERS[args.peer](ModelFiles(TRAINED_MINILM, folder=args.folder), args.threads, 1, args.scratch)
    peer.load(cached=False)
    run = peer.caller()
    np.save(args.scratch / f"{args.peer}.npy", run(texts[0]))
    start = time.perf_counter()
    for text in texts:
        run(text)
    print(json.dumps({"total_ms": (time.perf_counter() - start) * 1e3}))


def take_turn(engine: str, args: argparse.Namespace, scratch: Path) -> Figures:
    if engine == SPINDLE_ENGINE:
        model = ModelFiles(TRAINED_MINILM, folder=args.folder).onnx
        command = [args.program, model, scratch / "tokens.npy", scratch / f"{engine}.npy"]
    else:
        command = [sys.executable, __file__, *sys.argv[1:], f"--peer={engine}", f"--scratch={scratch}"]
    figures = json.loads(execute(command, {"SPINDLE_THREADS": str(args.threads)}))
    return dict(figures)


def compare(args: argparse.Namespace, scratch: Path) -> None:
    np.save(scratch / "tokens.npy", draw_tokens(args.texts))
    turns: dict[str, list[Figures]] = {engine: [] for engine in (SPINDLE_ENGINE, *STREAM_PEERS)}
    for _ in range(args.rounds):
        for engine, taken in turns.items():
            taken.append(take_turn(engine, args, scratch))
    expected = np.load(scratch / f"{REFERENCE_ENGINE}.npy")
    for engine in turns:
        if (error := relative_error(np.load(scratch / f"{engine}.npy"), expected)) > TOLERANCE:
            sys.exit(f"{engine} differs from ONNX Runtime by {error:.1e}")

    totals = {engine: [turn["total_ms"] for turn in taken] for engine, taken in turns.items()}
    lead = min(median(totals[peer]) for peer in STREAM_PEERS) / median(totals[SPINDLE_ENGINE])
    new_shape_cost = median(turn["new_shape_cost"] for turn in turns[SPINDLE_ENGINE])
    cells = {LABELS[engine]: with_spread(values) for engine, values in totals.items()}
    cells |= {"vs best peer": f"{lead:.2f}x", "Spindle's extra time for a new length": f"{new_shape_cost:.0%}"}
    for line in (["Total, ms", *cells], ["---", *["---:"] * len(cells)], [f"{args.texts} texts", *cells.values()]):
        print(f"| {' | '.join(line)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--texts", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--folder", type=Path, default=MODELS_DIR)
    parser.add_argument("--program", type=Path, default=SPINDLE.with_name("spindle_text_stream"))
    parser.add_argument("--peer", choices=STREAM_PEERS, help=argparse.SUPPRESS)
    parser.add_argument("--scratch", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.peer:
        peer_turn(args)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            compare(args, Path(scratch))


if __name__ == "__main__":
    main()
