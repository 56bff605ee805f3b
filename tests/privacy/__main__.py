"""Run the privacy state machine for long, or with faults planted that it has to find."""

import argparse
import asyncio
import logging
import sys
import time
from collections import Counter
from itertools import count

from tests.postgres import ThrowawayPostgres
from tests.privacy.faults import FAULTS
from tests.privacy.machine import tell_stories
from tests.privacy.stage import Violation

SECRET_KEY = "a-secret-key-for-this-run-only"
STORIES_A_SEED = 8


def run(url, steps, first_seed, tally):
    for seed in count(first_seed):
        if tally["steps"] >= steps:
            return
        print(f"seed {seed}, after {tally['steps']:,} steps", file=sys.stderr, flush=True)
        tell_stories(url, SECRET_KEY, seed, STORIES_A_SEED, tally)


def prove(url, steps, first_seed):
    tally, started = Counter(), time.monotonic()
    run(url, steps, first_seed, tally)
    for name, times in sorted(tally.items()):
        print(f"{times:>8,}  {name}")
    print(f"No violation in {tally['steps']:,} steps and {time.monotonic() - started:.0f} s.")
    return not tally["errors"]


def finds(url, steps, first_seed, fault):
    tally = Counter()
    try:
        with FAULTS[fault]():
            run(url, steps, first_seed, tally)
    except Violation as violation:
        first = str(violation).splitlines()[0]
        print(f"Broken {fault}: found at step {tally['first violation']:,}. {first}")
        return True
    print(f"Broken {fault}: NOT FOUND in {tally['steps']:,} steps.")
    return False


async def main():
    parser = argparse.ArgumentParser("python -m tests.privacy", description=__doc__)
    parser.add_argument("--steps", type=int, default=20_000, help="at least so many")
    parser.add_argument("--seed", type=int, default=1, help="the first; the next ones follow")
    parser.add_argument("--broken", action="store_true", help="plant each fault in turn")
    options = parser.parse_args()
    async with ThrowawayPostgres() as server:
        how = server.url, options.steps, options.seed
        if not options.broken:
            return await asyncio.to_thread(prove, *how)
        logging.disable()  # a broken product also fails in ways that are no violation
        return all([await asyncio.to_thread(finds, *how, fault) for fault in FAULTS])


sys.exit(not asyncio.run(main()))
