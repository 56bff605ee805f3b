"""Run the privacy state machine for long, or with faults planted that it has to find."""

import argparse
import asyncio
import json
import multiprocessing
import os
import signal
import sys
import time
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from contextlib import closing
from itertools import count
from pathlib import Path

from tests.postgres import ThrowawayPostgres
from tests.privacy import worker
from tests.privacy.faults import FAULTS
from tests.privacy.machine import Ending
from tests.privacy.story import SCENES

PROGRESS_SECONDS = 30


def endings(pool, options, seeds, fault=None):
    """Tell a story for each seed, so many at a time, for as long as the caller reads on."""
    running = set()
    try:
        for seed in seeds:
            running.add(pool.submit(worker.tell, seed, options.scenes, fault))
            if len(running) == options.jobs:
                done, running = wait(running, return_when=FIRST_COMPLETED)
                yield from (each.result() for each in done)
        yield from (each.result() for each in running)
    finally:
        wait(running)


def prove(pool, options):
    """Go on after a violation, and after the stories that the log has already."""
    lines = options.log.read_text().splitlines() if options.log and options.log.exists() else []
    told = [Ending(**json.loads(line)) for line in lines]
    known, tally = {each.seed for each in told}, sum((Counter(e.tally) for e in told), Counter())
    seeds = options.replay or (seed for seed in count(options.seed) if seed not in known)
    before, started = tally["steps"], time.monotonic()
    reported = started

    def progress():
        rate = (tally["steps"] - before) / (time.monotonic() - started)
        failed = [each.seed for each in told if each.story]
        verdict = f"FAILED with the seeds {sorted(failed)}" if failed else "No violation"
        return (
            f"{verdict} in {tally['steps']:,} steps of {len(told):,} stories, {rate:.0f} a second."
        )

    try:
        with closing(endings(pool, options, seeds)) as stories:
            while tally["steps"] < options.steps and (ending := next(stories, None)):
                told.append(ending)
                tally.update(ending.tally)
                if options.log:
                    with options.log.open("a") as log:
                        print(json.dumps(vars(ending)), file=log)
                if ending.story:
                    print(f"{ending}\n", flush=True)
                if time.monotonic() > reported + PROGRESS_SECONDS:
                    reported = time.monotonic()
                    print(progress(), file=sys.stderr, flush=True)
    finally:
        for name, times in sorted(tally.items()):
            print(f"{times:>8,}  {name}")
        print(progress())
    return not any(each.story for each in told)


def finds(pool, options, fault):
    """Only a violation counts: a broken product also fails in other ways."""
    steps = 0
    with closing(endings(pool, options, options.replay or count(options.seed), fault)) as told:
        for ending in told:
            steps += ending.tally["steps"]
            if ending.violation:
                what = ending.violation.partition(":")[0]
                print(f"{fault}: found at step {steps:,}, seed {ending.seed}. {what}", flush=True)
                return True
            if steps >= options.steps:
                break
    print(f"{fault}: NOT FOUND in {steps:,} steps.", flush=True)
    return False


def parse():
    parser = argparse.ArgumentParser("python -m tests.privacy", description=__doc__)
    add = parser.add_argument
    add("--steps", type=int, default=20_000, help="at least so many")
    add("--seed", type=int, default=1, help="of the first story; the next ones follow")
    add("--replay", type=int, nargs="+", metavar="SEED", help="tell only these stories")
    add("--scenes", nargs="+", choices=SCENES, default=(), metavar="NAME", help="only these")
    add("--jobs", type=int, default=1, help="processes, each with a database of its own")
    add("--log", type=Path, help="a line for each story; a run goes on from what it holds")
    add("--broken", nargs="*", choices=FAULTS, metavar="NAME", help="plant these, or all, in turn")
    return parser.parse_args()


def main():
    options = parse()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.environ["PYTHONHASHSEED"] = "0"  # for the workers, so that sets keep their order
    server, spawning = ThrowawayPostgres(autovacuum="off"), multiprocessing.get_context("spawn")
    with asyncio.Runner() as runner:
        runner.run(server.start())
        try:
            with ProcessPoolExecutor(options.jobs, spawning, worker.start, [server.url]) as pool:
                if options.broken is None:
                    return prove(pool, options)
                return not [f for f in options.broken or FAULTS if not finds(pool, options, f)]
        except KeyboardInterrupt:
            return False
        finally:
            runner.run(server.__aexit__())


if __name__ == "__main__":
    sys.exit(not main())
