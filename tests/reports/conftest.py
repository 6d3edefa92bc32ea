from pathlib import Path

import pytest

from skilljudge.reports.html.page import render
from tests.support.browser import chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser):
    """Opens a report, and holds the page to fetching nothing and logging no error."""
    pages, trouble = [], []

    def opened(report, fragment="", **options):
        (file := Path("report.html").absolute()).write_text(render(report), encoding="utf-8")
        pages.append(page := browser.new_page(**options))
        page.on("request", lambda request: request.url.startswith(file.as_uri()) or trouble.append(request.url))
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(str(error)))
        page.goto(file.as_uri() + fragment)
        return page

    yield opened
    for page in pages:
        page.close()
    assert not trouble
