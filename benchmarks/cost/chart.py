"""Line charts side by side, as SVG."""

import math
from collections.abc import Iterator, Mapping, Sequence

Points = Sequence[tuple[float, float]]
Panel = Mapping[str, Points]  # a line for each design

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 300, 260, 48, 22, 40, 44
COLOURS = {"Stock": "#b4530a", "Rapport": "#1d5fc2"}
TURNS_A_TICK = 100


def draw(panels: Mapping[str, Panel]) -> str:
    groups = (
        f'<g transform="translate({place * WIDTH})">\n{"".join(_panel(title, panel))}</g>\n'
        for place, (title, panel) in enumerate(panels.items())
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH * len(panels)} {HEIGHT}" '
        'font-family="sans-serif" font-size="12">\n<title>Cost against thread length</title>\n'
        f'<rect width="100%" height="100%" fill="white"/>\n{"".join(groups)}</svg>\n'
    )


def _panel(title: str, panel: Panel) -> Iterator[str]:
    turns, highest = map(
        max, zip(*(point for line in panel.values() for point in line), strict=True)
    )
    step = _round_up(highest / 5)
    ticks = math.ceil(highest / step)

    def x(turn: float) -> float:
        return round(LEFT + turn / turns * (WIDTH - LEFT - RIGHT), 1)

    def y(value: float) -> float:
        return round(HEIGHT - BOTTOM - value / (step * ticks) * (HEIGHT - TOP - BOTTOM), 1)

    yield _text(LEFT, 22, title, 'font-weight="bold"')
    for value in (step * tick for tick in range(ticks + 1)):
        yield f'<path d="M{x(0)} {y(value)}H{x(turns)}" stroke="#ddd"/>\n'
        yield _text(LEFT - 6, y(value) + 4, f"{value:g}", 'text-anchor="end"')
    for turn in range(0, int(turns) + 1, TURNS_A_TICK):
        yield _text(x(turn), y(0) + 16, str(turn), 'text-anchor="middle"')
    yield _text(x(turns / 2), HEIGHT - 10, "turns in the thread", 'text-anchor="middle"')
    for place, (name, colour) in enumerate(COLOURS.items()):
        points = " ".join(f"{x(turn)},{y(value)}" for turn, value in panel[name])
        yield f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>\n'
        yield _text(LEFT + 8, TOP + 14 + 16 * place, name, f'fill="{colour}" font-weight="bold"')


def _round_up(value: float) -> float:
    power = 10 ** math.floor(math.log10(value))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= value)


def _text(x: float, y: float, text: str, attributes: str) -> str:
    return f'<text x="{x}" y="{y:.1f}" {attributes}>{text}</text>\n'
