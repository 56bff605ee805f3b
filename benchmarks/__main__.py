import argparse
import asyncio
from pathlib import Path

from benchmarks import cost, erasing, files, importing, learning, recall, work

RUNS = {
    "recall": recall.run,
    "cost": cost.run,
    "importing": importing.run,
    "files": files.run,
    "erasing": erasing.run,
    "learning": learning.run,
    "work": work.run,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("--data", type=Path, required=True, help="holds beam/, locomo/ and assistant/")
parser.add_argument("names", nargs="*", help=f"any of {', '.join(RUNS)}; default: all")
options = parser.parse_args()
if unknown := [name for name in options.names if name not in RUNS]:
    parser.error(f"there is no benchmark {unknown[0]}; choose from {', '.join(RUNS)}")
for name in options.names or RUNS:
    print(f"\n## {name.capitalize()}\n", flush=True)
    asyncio.run(RUNS[name](options.data))
