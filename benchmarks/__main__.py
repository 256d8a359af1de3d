"""Time each job beside its peer, print the ratios, and write them to benchmarks.json."""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

from benchmarks.timing import Ratio

TOPICS = sorted(path.stem.removesuffix("_speed") for path in Path(__file__).parent.glob("*_speed.py"))


def describe(row: Ratio) -> str:
    parts = [f"{row.name}: ours {row.ours:.3g} s"]
    if row.ratio is not None:
        parts.append(f"peer {row.peer:.3g} s, ratio {row.ratio:,.1f}")
    elif row.target is not None:
        parts.append("peer not run")
    if row.target is not None:
        parts.append(f"target {row.target:g}")
    if row.limit_seconds is not None:
        parts.append(f"{row.ours / row.limit_seconds:.1f} times its limit")
    return ", ".join(parts) + (f" ({row.note})" if row.note else "")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"any of {', '.join(TOPICS)}; all by default")
    parser.add_argument("--output", type=Path, default=Path("benchmarks.json"))
    arguments = parser.parse_args()
    if unknown := set(arguments.topics) - set(TOPICS):
        parser.error(f"unknown topic {min(unknown)}; choose from {', '.join(TOPICS)}")
    rows: list[Ratio] = []
    for topic in arguments.topics or TOPICS:
        # A process each, so that one topic's libraries and idle threads cost the next nothing.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            measured = process.submit(import_module(f"benchmarks.{topic}_speed").measure).result()
        print("\n".join(map(describe, measured)), flush=True)
        rows += measured
        arguments.output.write_text(
            json.dumps([asdict(row) | {"ratio": row.ratio} for row in rows], indent=1)
        )


if __name__ == "__main__":
    main()
