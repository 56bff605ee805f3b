import argparse
import asyncio
from pathlib import Path

from benchmarks.work import run

parser = argparse.ArgumentParser(prog="python -m benchmarks.work")
parser.add_argument("--replay", type=Path, help="write requests to this folder, and read answers")
asyncio.run(run(replay=parser.parse_args().replay))
