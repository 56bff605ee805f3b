import argparse
import asyncio
from pathlib import Path

from benchmarks.cost import PARTS, run

parser = argparse.ArgumentParser(prog="python -m benchmarks.cost")
parser.add_argument("--data", type=Path, required=True, help="holds assistant/")
parser.add_argument("--only", action="append", choices=PARTS, help="run this part; default: all")
options = parser.parse_args()
asyncio.run(run(options.data, options.only or ()))
