import argparse
import asyncio
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.chaos import run

RECOVERY_SECONDS = 30

parser = argparse.ArgumentParser(prog="python -m benchmarks.chaos")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--messages", type=int, default=2000)
parser.add_argument("--rate", type=float, default=3, help="messages a second")
parser.add_argument("--outage", type=float, default=3, help="seconds that a database restart takes")
options = parser.parse_args()
if options.rate <= 0:
    parser.error("--rate must be above 0")

logs = Path(tempfile.mkdtemp(prefix="rapport-chaos-"))
print(f"Logs, kept if the run fails: {logs}", file=sys.stderr)
outcome = asyncio.run(run(logs, **vars(options)))

print("| Fault | Times |\n|---|---|")
for name, times in sorted(outcome.faults.items()):
    print(f"| {name} | {times} |")
print(f"\n| Of {outcome.asked} messages | Count |\n|---|---|")
for name, found in vars(outcome.verdict).items():
    print(f"| {name.replace('_', ' ')} | {len(found)} |")
slowest = max(outcome.recoveries)
print(
    f"\nAfter kill -9, {len(outcome.recoveries)} half-written answers were completed in the same "
    f"message: median {median(outcome.recoveries):.1f} s, slowest {slowest:.1f} s."
)
if outcome.verdict.faults or slowest > RECOVERY_SECONDS:
    sys.exit(f"Failed: {outcome.verdict.faults or f'a recovery took over {RECOVERY_SECONDS} s'}")
shutil.rmtree(logs)
