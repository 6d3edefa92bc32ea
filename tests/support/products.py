"""Real documents and pictures, written by the libraries that agents use."""

from pathlib import Path

SENTENCE = "Payment of 1,250.00 EUR is due within thirty days of the date on which this invoice_17 was issued to you."


def _place(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return str(path)


def workbook(path, *rows):
    import openpyxl

    book = openpyxl.Workbook()
    for row in rows or [[SENTENCE]]:
        book.active.append(row)
    book.save(_place(path))


def word_file(path, *paragraphs, header=None):
    import docx

    document = docx.Document()
    for text in paragraphs or [SENTENCE]:
        paragraph = document.add_paragraph(text[:11])
        paragraph.add_run(text[11:19]).bold = True
        paragraph.add_run(text[19:])
    if header:
        document.sections[0].header.paragraphs[0].text = header
    document.save(_place(path))


def deck(path, text=SENTENCE):
    import pptx

    slides = pptx.Presentation()
    slide = slides.slides.add_slide(slides.slide_layouts[1])
    slide.shapes.title.text, slide.placeholders[1].text = "Terms", text
    slides.save(_place(path))


def pdf(path, text=SENTENCE, **locks):
    import fpdf

    document = fpdf.FPDF()
    document.add_page()
    document.set_font("helvetica")
    document.multi_cell(80, 8, text)
    if locks:
        document.set_encryption(**locks)
    document.output(_place(path))


def picture(path, colour="red", size=(60, 40), mode="RGB"):
    from PIL import Image

    Image.new(mode, size, colour).save(_place(path))


WRITERS = {"xlsx": workbook, "docx": word_file, "pptx": deck, "pdf": pdf}
