import argparse
import asyncio
from pathlib import Path

from benchmarks.erasing import growth, replies

parser = argparse.ArgumentParser(prog="python -m benchmarks.erasing")
parser.add_argument("part", choices=["replies", *growth.ROOMS])
parser.add_argument("--data", type=Path, help="holds locomo/, which `replies` needs")
options = parser.parse_args()
if options.part == "replies" and not options.data:
    parser.error("replies needs --data")
asyncio.run(replies.run(options.data) if options.part == "replies" else growth.run([options.part]))
