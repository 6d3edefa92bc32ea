"""Writes the example's workspace. No agent made these files: they stand for a good run and a poor one."""

from pathlib import Path

from openpyxl import Workbook
from PIL import Image, ImageDraw

CASE = Path(__file__).parent / "sales-report-workspace/iteration-1/eval-1"
SALES = [("North", 800), ("South", 1200), ("West", 450)]


def write(arm: str, rows: list[tuple[str, int]], total: str | int) -> None:
    outputs = CASE / arm / "outputs"
    outputs.mkdir(parents=True, exist_ok=True)
    book = Workbook()
    for row in [("Region", "Units"), *rows, ("Total", total)]:
        book.worksheets[0].append(row)
    book.save(outputs / "sales.xlsx")
    chart = Image.new("RGB", (400, 130), "white")
    draw = ImageDraw.Draw(chart)
    for number, (region, units) in enumerate(rows):
        top = 10 + 40 * number
        draw.text((10, top + 8), region, "black", font_size=14)
        draw.rectangle((70, top, 70 + units // 4, top + 30), "steelblue")
    chart.save(outputs / "sales.png")


if __name__ == "__main__":
    write("with_skill", sorted(SALES, key=lambda row: -row[1]), "=SUM(B2:B4)")
    write("without_skill", SALES, 2450)
