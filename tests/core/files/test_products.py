"""From a document to its text, and from a picture to one that a model takes."""

import base64
import zipfile
from io import BytesIO
from pathlib import Path

import pytest
import xlsxwriter
from PIL import Image

from skilljudge.core.files import products
from skilljudge.core.files.text import MEGABYTE
from tests.support.products import WRITERS, pdf, picture, word_file, workbook


def read(name):
    return products.read_products(Path.cwd(), [name])[name]


def pixels(product):
    return Image.open(BytesIO(base64.b64decode(product.picture.data)))


def test_a_workbook_shows_its_formulas_by_row_and_column():
    workbook("a.xlsx", ["Region", None, "Units"], [], ["North_east", None, 1200], ["Total", None, "=SUM(C3:C3)"])
    table = "## Sheet\n| | A | C |\n| 1 | Region | Units |\n| 3 | North_east | 1200 |\n| 4 | Total | =SUM(C3:C3) |"
    assert (read("a.xlsx").text, read("a.xlsx").uncalculated) == (table, True)


@pytest.mark.parametrize(("saved", "shown", "uncalculated"), [(10, "10 (=A1*2)", False), (0, "=A1*2", True)])
def test_a_formulas_result_is_shown_only_if_it_was_calculated(saved, shown, uncalculated):
    with xlsxwriter.Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, 5)
        sheet.write_formula(0, 1, "=A1*2", value=saved)
        sheet.write_blank(1_000_000, 16_000, None, book.add_format({"bold": True}))
    assert read("a.xlsx").text.endswith(f"| 1 | 5 | {shown} |")
    assert read("a.xlsx").uncalculated == uncalculated


def test_a_word_file_shows_its_header():
    word_file("a.DOCX", "Dear Zoë,", header="Confidential")
    assert read("a.DOCX").text == "Dear Zoë,\n\nPage header: Confidential"


@pytest.mark.parametrize("kind", [*WRITERS, "png"])
@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: b"Only text.\n"])
def test_a_damaged_file_says_so(kind, damage):
    file = Path(f"a.{kind}")
    WRITERS.get(kind, picture)(file)
    file.write_bytes(damage(file.read_bytes()))
    product = read(file.name)
    assert (product.text, product.picture) == (None, None)
    assert product.problem.startswith("it is damaged, locked or no ") and "0x" not in product.problem


def test_a_locked_pdf_and_one_with_no_text_are_not_taken_for_empty():
    pdf("locked.pdf", owner_password="a", user_password="b")
    pdf("scan.pdf", "")
    assert "locked" in read("locked.pdf").problem
    assert read("scan.pdf").problem == "it has no text; its pages may be scans or drawings"


def test_each_limit_is_named():
    with Path("big.pdf").open("wb") as file:
        file.truncate(21 * MEGABYTE)
    with zipfile.ZipFile("bomb.docx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as package:
        package.writestr("word/document.xml", bytes(201 * MEGABYTE))
    workbook("long.xlsx", *([f"{row} " + "word " * 6000] for row in range(80)))
    picture("wide.png", 0, (8000, 7000), "1")
    assert [read(name).problem for name in ("big.pdf", "bomb.docx", "long.xlsx", "wide.png")] == [
        "it is larger than the limit of 20 MB",
        "it unpacks to more than the limit of 200 MB",
        "its text is longer than the limit of 2 MB",
        "it has more than the limit of 50 million pixels",
    ]


def test_past_the_most_pictures_the_deepest_are_left():
    names = ["a/deep.png", *(f"{number}.png" for number in range(8))]
    for name in names:
        picture(name)
    problems = {name: one.problem for name, one in products.read_products(Path.cwd(), names).items() if one.problem}
    assert problems == {"a/deep.png": "it is past the limit of 8 pictures in a trial"}


def test_a_file_that_takes_too_long_costs_no_other(monkeypatch):
    workbook("slow.xlsx", *([row] for row in range(2000)))
    workbook("next.xlsx", ["After the time-out"])
    with monkeypatch.context() as patch:
        patch.setattr(products, "MAX_SECONDS", 0.001)
        assert read("slow.xlsx").problem == "reading it took longer than the limit of 0.001 s"
    assert "After the time-out" in read("next.xlsx").text


def test_a_link_is_not_followed(tmp_path):
    pdf(tmp_path / "private.pdf")
    Path("a.pdf").symlink_to(tmp_path / "private.pdf")
    assert (read("a.pdf").text, read("a.pdf").problem) == (None, "it is a link, or cannot be opened")


def test_a_picture_is_scaled_down_and_put_on_white():
    picture("a.png", (0, 0, 0, 0), (3136, 200), "RGBA")
    shown = pixels(read("a.png"))
    assert (shown.size, shown.getpixel((0, 0))) == ((1568, 100), (255, 255, 255))


@pytest.mark.parametrize("kind", ["jpg", "gif", "webp"])
def test_a_picture_has_the_type_that_it_is_sent_as(kind):
    picture(f"a.{kind}")
    product = read(f"a.{kind}")
    assert product.picture.media_type == Image.MIME[pixels(product).format]
    assert pixels(product).getpixel((0, 0))[0] > 250
