"""Charts, puzzles, codes and pages, drawn at random. `make_everyday_pairs.py` pairs them."""

import random

from PIL import Image, ImageDraw

SIDE = 320
INKS = ("#1f77b4", "#d62728", "#2ca02c", "#ff7f0e", "#9467bd")
NOUNS = ("milk", "bread", "total", "soap", "rice", "eggs", "tea", "salt", "beans", "jam")


def axes(pen: ImageDraw.ImageDraw) -> None:
    pen.line([(35, 20), (35, 290), (305, 290)], "black", 2)
    for tick in range(6):
        pen.text((12, 283 - 50 * tick), str(10 * tick), "black")


def bar_chart(pen: ImageDraw.ImageDraw, generator: random.Random) -> None:
    axes(pen)
    ink, count = generator.choice(INKS), generator.randint(4, 9)
    for bar in range(count):
        left = 45 + bar * 255 / count
        pen.rectangle((left, generator.randint(30, 250), left + 180 / count, 289), ink)


def line_chart(pen: ImageDraw.ImageDraw, generator: random.Random) -> None:
    axes(pen)
    for ink in generator.sample(INKS, generator.randint(1, 3)):
        level = generator.randint(70, 230)
        pen.line([(40 + 26 * step, level + generator.randint(-40, 40)) for step in range(11)], ink, 3)


def scatter_plot(pen: ImageDraw.ImageDraw, generator: random.Random) -> None:
    axes(pen)
    ink, slope = generator.choice(INKS), generator.uniform(-0.6, 0.6)
    for x in (generator.uniform(45, 300) for _ in range(70)):
        pen.circle((x, 150 + slope * (x - 170) + generator.gauss(0, 22)), 3, ink)


def pie_chart(pen: ImageDraw.ImageDraw, generator: random.Random) -> None:
    cuts = [0, *sorted(generator.sample(range(20, 350, 20), generator.randint(2, 4))), 360]
    for row, (start, end, ink) in enumerate(zip(cuts, cuts[1:], generator.sample(INKS, 5), strict=False)):
        pen.pieslice((15, 50, 235, 270), start, end, ink, "white")
        pen.text((250, 100 + 22 * row), f"{(end - start) / 360:.0%}", ink, font_size=16)


def grid(pen: ImageDraw.ImageDraw, cells: int, thick: int) -> float:
    step = 288 / cells
    for line in range(cells + 1):
        at, width = 16 + line * step, 1 if line % thick else 3
        pen.line([(at, 16), (at, 304)], "black", width)
        pen.line([(16, at), (304, at)], "black", width)
    return step


def sudoku(pen: ImageDraw.ImageDraw, generator: random.Random) -> None:
    step = grid(pen, 9, 3)
    for cell in generator.sample(range(81), 30):
        pen.text((26 + cell % 9 * step, 20 + cell // 9 * step), str(generator.randint(1, 9)), "black", font_size=20)


def crossword(pen: ImageDraw.ImageDraw, generator: random.Random) -> None:
    step = grid(pen, 11, 11)
    for number, cell in enumerate(sorted(generator.sample(range(121), 55)), 1):
        x, y = 16 + cell % 11 * step, 16 + cell // 11 * step
        if generator.random() < 0.5:
            pen.rectangle((x, y, x + step, y + step), "black")
        else:
            pen.text((x + 2, y), str(number), "black", font_size=8)


def barcode(pen: ImageDraw.ImageDraw, generator: random.Random) -> None:
    x, top = 30, generator.randint(50, 120)
    while x < 285:
        width = generator.choice((1, 2, 4, 7))
        pen.rectangle((x, top, x + width, top + 120), "black")
        x += width + generator.choice((3, 4, 7))
    pen.text((70, top + 126), str(generator.randrange(10**12, 10**13)), "black", font_size=22)


def qr_code(pen: ImageDraw.ImageDraw, generator: random.Random) -> None:
    for cell in generator.sample(range(625), 310):
        x, y = 35 + cell % 25 * 10, 35 + cell // 25 * 10
        pen.rectangle((x, y, x + 9, y + 9), "black")
    for x, y in ((35, 35), (215, 35), (35, 215)):
        for inset, ink in ((-10, "white"), (0, "black"), (10, "white"), (20, "black")):
            pen.rectangle((x + inset, y + inset, x + 69 - inset, y + 69 - inset), ink)


def receipt(pen: ImageDraw.ImageDraw, generator: random.Random) -> None:
    pen.rectangle((0, 0, SIDE, SIDE), generator.choice(("#8a6d4b", "#555555", "#3b4a5a")))
    pen.rectangle((75, 8, 245, 312), "#f6f4ee")
    pen.text((105, 16), "CORNER SHOP", "black", font_size=16)
    for row in range(generator.randint(8, 13)):
        pen.text((86, 50 + 17 * row), generator.choice(NOUNS).upper(), "black", font_size=12)
        pen.text((205, 50 + 17 * row), f"{generator.uniform(1, 9):.2f}", "black", font_size=12)
    pen.text((86, 285), f"TOTAL   {generator.uniform(20, 90):.2f}", "black", font_size=15)


def spreadsheet(pen: ImageDraw.ImageDraw, generator: random.Random) -> None:
    rows = generator.randint(12, 18)
    for row in range(rows):
        for column in range(5):
            x, y = 64 * column, SIDE / rows * row
            pen.rectangle((x, y, x + 64, y + SIDE / rows), "white" if row else "#d9d9d9", "#bbbbbb")
            text = str(generator.randint(1, 9999)) if column else generator.choice(NOUNS)
            pen.text((x + 8, y + 3), text if row else "ABCDE"[column], "black", font_size=11)


def draw_page(kind: str, generator: random.Random) -> Image.Image:
    page = Image.new("RGB", (SIDE, SIDE), "white")
    kinds = (bar_chart, line_chart, scatter_plot, pie_chart, sudoku, crossword, barcode, qr_code, receipt, spreadsheet)
    {draw.__name__: draw for draw in kinds}[kind](ImageDraw.Draw(page), generator)
    return page
