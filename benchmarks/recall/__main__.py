import argparse
import asyncio
from pathlib import Path

from benchmarks.recall import run

parser = argparse.ArgumentParser(prog="python -m benchmarks.recall")
parser.add_argument("--data", type=Path, required=True, help="holds locomo/ and assistant/")
asyncio.run(run(parser.parse_args().data))
