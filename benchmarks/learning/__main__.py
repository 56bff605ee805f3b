import argparse
import asyncio
from pathlib import Path

from benchmarks.learning import run
from benchmarks.learning.stories import set_names

parser = argparse.ArgumentParser(prog="python -m benchmarks.learning")
parser.add_argument("--replay", type=Path, help="write requests to this folder, and read answers")
parser.add_argument("--set", action="append", choices=set_names(), help="default: every set")
parser.add_argument("--skip", type=int, default=0, help="leave out this many stories of each set")
parser.add_argument("--stories", type=int, help="tell only this many of each set")
options = parser.parse_args()
end = options.skip + options.stories if options.stories else None
asyncio.run(run(replay=options.replay, sets=options.set or (), part=slice(options.skip, end)))
