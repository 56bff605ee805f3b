"""What a turn costs, against the stock design."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import mean, median

from benchmarks.cost import chart, long_thread, many_threads, prompts, workers
from benchmarks.cost.bench import Bench, open_bench
from benchmarks.cost.long_thread import EARLY, LATE, Costs
from benchmarks.cost.talk import Talk

CHART = Path(__file__).parents[2] / "docs" / "cost.svg"


async def thread(bench: Bench) -> None:
    long, young = await long_thread.measure(bench)
    asked = bench.talk.messages(0, LATE)
    print(
        f"Messages average {mean(map(len, asked)):.0f} characters, and answers "
        f"{mean(len(bench.talk.answer(text)) for text in asked):.0f}.\n"
    )
    print("| Measure | Rapport | Stock | Ratio |\n|---|---|---|---|")
    for title, costs, value in (
        (f"Final text at turn {LATE}, ms", long, lambda c: c.wait(LATE).final_text * 1000),
        (f"Final text at turn {EARLY}, ms", young, lambda c: c.wait(EARLY).final_text * 1000),
        (f"First text at turn {LATE}, ms", long, lambda c: c.wait(LATE).first_text * 1000),
        (f"First text at turn {EARLY}, ms", young, lambda c: c.wait(EARLY).first_text * 1000),
        (f"Database after {LATE} turns, MB", long, lambda c: c.bytes[LATE] / 1e6),
        ("Database before the first, MB", long, lambda c: c.bytes[0] / 1e6),
        ("Prompt tokens, millions", long, lambda c: sum(c.tokens[:LATE]) / 1e6),
    ):
        _print_row(title, value(costs["Rapport"]), value(costs["Stock"]))

    def panel(value: Callable[[Costs, int], float]) -> chart.Panel:
        turns = range(EARLY, LATE + 1, EARLY)
        return {name: [(turn, value(long[name], turn)) for turn in turns] for name in long}

    panels = {
        "Time to final text, ms": panel(lambda c, turn: c.wait(turn).final_text * 1000),
        "Database, MB": panel(lambda c, turn: c.bytes[turn] / 1e6),
        "Prompt tokens so far, millions": panel(lambda c, turn: sum(c.tokens[:turn]) / 1e6),
    }
    _save(chart.draw(panels))


async def prompt_sizes(bench: Bench, *, is_live: bool = False) -> None:
    found = await prompts.measure(bench, is_live=is_live)
    answers = sum(found.sizes)
    print(f"| Over {LATE} turns | |\n|---|---|")
    print(f"| Median prompt, tokens | {median(found.sizes):,.0f} |")
    print(f"| Largest prompt | {max(found.sizes):,} |")
    print(
        f"| Answers' prompts that repeat the last one's prefix | {found.repeated / answers:.0%} |"
    )
    print(
        f"| With learning's and summaries' | {found.repeated / (answers + found.background):.0%} |"
    )
    if is_live:
        print(f"| Reported as cached | {found.reported_as_cached / found.reported:.0%} |")


async def live(data: Path) -> None:
    """Measure the prompts with the model that the settings name. The rest needs an instant one."""
    async with open_bench(Talk(data)) as bench:
        await prompt_sizes(bench, is_live=True)


async def throughput(bench: Bench) -> None:
    print("| Measure | Rapport | Stock | Ratio |\n|---|---|---|---|")
    async for turns, seconds in many_threads.measure(bench):
        ours, theirs = seconds["Rapport"], seconds["Stock"]
        title = f"Turns a second, over {many_threads.THREADS} threads of {turns} turns"
        _print_row(title, 1 / ours[0], 1 / theirs[0])
        for place, clock in enumerate(many_threads.CLOCKS[1:], 1):
            _print_row(f"Processor ms a turn {clock}", ours[place] * 1000, theirs[place] * 1000)


async def scaling(bench: Bench) -> None:
    print("| Turns a second, with a slow model | One worker | Two |\n|---|---|---|")
    for slots, turns_each in ((4, 1), (32, 3)):
        one, two = [await workers.pace(bench, count, slots, turns_each) for count in (1, 2)]
        print(f"| {slots} turns at once in each | {one:.1f} | {two:.1f} |", flush=True)


async def memory(bench: Bench) -> None:
    print("| Turns | A worker's resident memory, MB |\n|---|---|")
    async for turns, megabytes in workers.resident_memory(bench):
        print(f"| {turns:,} | {megabytes:.0f} |", flush=True)


PARTS = {part.__name__: part for part in (thread, prompt_sizes, throughput, scaling, memory)}


async def run(data: Path, parts: Sequence[str] = ()) -> None:
    """Print the tables of docs/benchmarks.md, and draw its chart."""
    talk = Talk(data)
    for name in parts or PARTS:
        async with open_bench(talk) as bench:
            await PARTS[name](bench)
        print(f"\nLoad over the last five minutes: {os.getloadavg()[1]:.1f}\n", flush=True)


def _print_row(title: str, rapport: float, stock: float) -> None:
    print(f"| {title} | {rapport:.4g} | {stock:.4g} | {rapport / stock:.3g} |", flush=True)


def _save(svg: str) -> None:
    CHART.write_text(svg, encoding="utf-8")
