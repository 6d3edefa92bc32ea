"""One reader a dialect. The first in a table that recognises a file or folder reads it."""

from typing import Protocol

from skilljudge.scenarios.dialects import csv_cases, evals_json, governed, native, plugin_eval, task_folder, trigger_set
from skilljudge.scenarios.model import Scenario
from skilljudge.scenarios.source import Source


class Dialect(Protocol):
    def recognises(self, source: Source) -> bool: ...

    def read(self, source: Source) -> list[Scenario]: ...


FILE_DIALECTS: tuple[Dialect, ...] = (csv_cases, governed, trigger_set, native, evals_json)
FOLDER_DIALECTS: tuple[Dialect, ...] = (task_folder, plugin_eval)
