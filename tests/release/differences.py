"""How two JSON values differ. A key that was added breaks no reader, so it is kept apart."""

import difflib
import json
import os
import re

WIDTH = 200
# A page's own style and script are source code, which the browser's tests cover. Its text and its results are compared.
PAGE_CODE = re.compile(
    r'<meta http-equiv=.*?>|<style>.*?</style>|<body.*?>|<script(?: type="application/json" id="arms")?>.*?</script>\n',
    re.DOTALL,
)


class Differences:
    def __init__(self, old, new):
        self.lines = []
        self.added = set()
        self._compare(old, new, "")

    def text(self, limit):
        shown = self.lines[:limit]
        if len(shown) < len(self.lines):
            shown.append(f"... and {len(self.lines) - len(shown)} more lines (--full prints them)")
        return "\n".join(f"  {line}" for line in shown)

    def _compare(self, old, new, path):
        if isinstance(old, dict) and isinstance(new, dict):
            self._compare_objects(old, new, path)
        elif isinstance(old, list) and isinstance(new, list):
            if len(old) != len(new):
                self.lines.append(f"changed {path}: {len(old)} items -> {len(new)}")
            for index, pair in enumerate(zip(old, new, strict=False)):
                self._compare(*pair, f"{path}[{index}]")
        elif isinstance(old, str) and isinstance(new, str):
            self._compare_texts(old, new, path)
        elif json.dumps(old) != json.dumps(new):  # to Python, True is 1 and 1 is 1.0
            self.lines.append(f"changed {path}: {json.dumps(old)[:WIDTH]} -> {json.dumps(new)[:WIDTH]}")

    def _compare_objects(self, old, new, path):
        for key, value in old.items():
            if key in new:
                self._compare(value, new[key], f"{path}.{key}")
            else:
                self.lines.append(f"lost {path}.{key}: {json.dumps(value)[:WIDTH]}")
        for key in new.keys() - old.keys():
            self.added.add(re.sub(r"\[\d+\]", "[]", f"{path}.{key}"))

    def _compare_texts(self, old, new, path):
        if "<!doctype html>" in old[:100]:
            old, new = PAGE_CODE.sub("", old), PAGE_CODE.sub("", new)
        if old == new:
            return
        if "\n" not in old + new:
            same = os.path.commonprefix([old, new])  # noqa: RUF071 - these are not paths
            start = max(0, len(same) - WIDTH // 2)
            self.lines.append(f"changed {path}: {old[start : start + WIDTH]!r} -> {new[start : start + WIDTH]!r}")
            return
        self.lines.append(f"changed {path}:")
        diff = list(difflib.unified_diff(old.split("\n"), new.split("\n"), n=1, lineterm=""))
        self.lines += [f"  {line[:WIDTH]}" for line in diff[2:]]
