"""One reader a dialect. The first in a table that recognises a file or folder reads it."""

from typing import Protocol

from skilljudge.core.scenario import Scenario
from skilljudge.suites.evals.dialects import csv_cases, evals_json, native, plugin_eval, trigger_set
from skilljudge.suites.governed import dialect as governed
from skilljudge.suites.source import Source
from skilljudge.suites.task import dialect as task_folder


class Dialect(Protocol):
    def recognises(self, source: Source) -> bool: ...

    def read(self, source: Source) -> list[Scenario]: ...


FILE_DIALECTS: tuple[Dialect, ...] = (csv_cases, governed, trigger_set, native, evals_json)
FOLDER_DIALECTS: tuple[Dialect, ...] = (task_folder, plugin_eval)
