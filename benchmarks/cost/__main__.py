import argparse
import asyncio
from pathlib import Path

from benchmarks.cost import PARTS, live, run

parser = argparse.ArgumentParser(prog="python -m benchmarks.cost")
parser.add_argument("--data", type=Path, required=True, help="holds assistant/")
parser.add_argument("--only", action="append", choices=PARTS, help="run this part; default: all")
parser.add_argument("--live", action="store_true", help="300 turns with the settings' own model")
options = parser.parse_args()
asyncio.run(live(options.data) if options.live else run(options.data, options.only or ()))
