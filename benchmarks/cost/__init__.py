"""What a turn costs, against the stock design."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import mean, median

from benchmarks.cost import chart, long_thread, many_threads, prompts
from benchmarks.cost.bench import Bench, open_bench
from benchmarks.cost.long_thread import EARLY, LATE, Costs
from benchmarks.cost.talk import Talk

CHART = Path(__file__).parents[2] / "docs" / "cost.svg"
HEADING = "| Measure | Rapport | Stock | Ratio | Aim |\n|---|---|---|---|---|"


async def thread(bench: Bench) -> None:
    long, young = await long_thread.measure(bench)
    asked = bench.talk.messages(0, LATE)
    print(
        f"Messages average {mean(map(len, asked)):.0f} characters, and answers "
        f"{mean(len(bench.talk.answer(text)) for text in asked):.0f}.\n"
    )
    late = {name: costs.milliseconds(LATE) for name, costs in long.items()}
    early = {name: costs.milliseconds(EARLY) for name, costs in young.items()}
    megabytes = {name: costs.bytes[LATE] / 1e6 for name, costs in long.items()}
    print(HEADING)
    _print_row(f"Final text at turn {LATE}, ms", late, "ratio at most 1")
    _print_row(f"Final text at turn {EARLY}, ms", early)
    growth = {name: late[name] / early[name] for name in late}
    _print_row(f"Turn {LATE} against turn {EARLY}", growth, "Rapport at most 1.25")
    _print_row(f"Database after {LATE} turns, MB", megabytes, "ratio at most 0.1")

    def panel(value: Callable[[Costs, int], float]) -> chart.Panel:
        turns = range(EARLY, LATE + 1, EARLY)
        return {name: [(turn, value(long[name], turn)) for turn in turns] for name in long}

    panels = {
        "Time to final text, ms": panel(Costs.milliseconds),
        "Database, MB": panel(lambda c, turn: c.bytes[turn] / 1e6),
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
    """Measure the prompts with the model that the settings name. The rest needs a script."""
    async with open_bench(Talk(data)) as bench:
        await prompt_sizes(bench, is_live=True)


async def throughput(bench: Bench) -> None:
    found = await many_threads.measure(bench)
    print(
        f"{many_threads.THREADS} threads of {many_threads.TURNS} turns, and every call to the "
        f"model takes {many_threads.MODEL_SECONDS} seconds.\n\n{HEADING}"
    )
    finished = {name: each.finished for name, each in found.items()}
    answered = {name: each.answered for name, each in found.items()}
    _print_row("Turns a second, learning included", finished, "ratio at least 1")
    _print_row("Turns a second, until the last answer", answered)


PARTS = {part.__name__: part for part in (thread, prompt_sizes, throughput)}


async def run(data: Path, parts: Sequence[str] = ()) -> None:
    """Print the tables of docs/benchmarks.md, and draw its chart."""
    talk = Talk(data)
    for name in parts or PARTS:
        async with open_bench(talk) as bench:
            await PARTS[name](bench)
        print(f"\nLoad over the last five minutes: {os.getloadavg()[1]:.1f}\n", flush=True)


def _print_row(title: str, values: Mapping[str, float], aim: str = "") -> None:
    rapport, stock = values["Rapport"], values["Stock"]
    print(f"| {title} | {rapport:.4g} | {stock:.4g} | {rapport / stock:.3g} | {aim} |", flush=True)


def _save(svg: str) -> None:
    CHART.write_text(svg, encoding="utf-8")
