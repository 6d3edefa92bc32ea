"""The Chromium on the path, driven by Playwright."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.environment import need


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=need("chromium"), args=["--disable-gpu", "--disable-quic"])
        try:
            yield browser
        finally:
            browser.close()
