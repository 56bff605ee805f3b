import argparse
import asyncio
from pathlib import Path

from benchmarks.recall import PARTS, run
from rapport_service.models import embedder_of
from rapport_service.settings import load_settings

parser = argparse.ArgumentParser(prog="python -m benchmarks.recall")
parser.add_argument("--data", type=Path, required=True, help="holds beam/, locomo/ and assistant/")
parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
options = parser.parse_args()
asyncio.run(run(options.data, options.only, embedder_of(load_settings())))
