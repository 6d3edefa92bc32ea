"""What the toolchains that only parse have in common."""

import re
from abc import abstractmethod

from skilljudge.checks.project.source import Source
from skilljudge.checks.report import Problem, Report, counted
from skilljudge.checks.toolchains.base import Job, Toolchain
from skilljudge.config import Config

_PARSES = re.compile(r"\b(pars(es?|able|eable)|valid|well[- ]formed|syntax|syntactically|compiles?)\b", re.I)
# To parse would prove only a part of such a claim, and pass the whole.
_CLAIMS_MORE = re.compile(
    r"\b(schema|contains?|match(es)?|against|conforms?|has(?! (no|valid))|prints?|outputs)\b", re.I
)


def asks_to_parse(text: str, language: str) -> bool:
    """Whether the string says that code in this language, a regular expression, parses."""
    return bool(re.search(rf"\b({language})\b", text, re.I) and _PARSES.search(text) and not _CLAIMS_MORE.search(text))


class Parser(Toolchain):
    """Checks the syntax of each file, and runs none."""

    stands_alone = True

    @abstractmethod
    def parse(self, path: str, text: str, config: Config) -> Problem | None:
        """The file's first error."""

    def examine(self, job: Job, sources: list[Source]) -> Report:
        version = self.probe(job.config)

        def parse_all() -> Report:
            problems = [self.parse(source.path, source.text, job.config) for source in sources]
            summary = f"valid syntax in {counted(len(sources), 'file')}"
            return Report(
                [s.path for s in sources], list(filter(None, problems)), {self.name: version}, summary=summary
            )

        return job.remembered((self.name, version, [source.text for source in sources]), parse_all)
