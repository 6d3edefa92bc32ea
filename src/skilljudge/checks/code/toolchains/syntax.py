"""What the toolchains that only parse have in common."""

import re
from abc import abstractmethod
from collections.abc import Iterable

from skilljudge.checks.code.project.source import Source
from skilljudge.checks.code.report import Problem, Report, counted
from skilljudge.checks.code.toolchains.base import Job, Toolchain
from skilljudge.core.config import Config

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

    def completions(self, text: str) -> Iterable[str]:
        """What a block may be a piece of. If one of these parses, the block is a fragment and no mistake."""
        return ()

    def examine(self, job: Job, sources: list[Source]) -> Report:
        version = self.probe(job.config)

        def parse_all() -> Report:
            problems = {
                source: found for source in sources if (found := self.parse(source.path, source.text, job.config))
            }
            sound = [source for source in sources if source not in problems]
            fragments = [source for source in problems if sound and self._is_fragment(source, sound, job.config)]
            checked = [source.path for source in sources if source not in fragments]
            return Report(
                checked,
                [problem for source, problem in problems.items() if source not in fragments],
                {self.name: version},
                fragments=len(fragments),
                summary=f"valid syntax in {counted(len(checked), 'file')}",
            )

        return job.remembered((self.name, version, [source.text for source in sources]), parse_all)

    def _is_fragment(self, source: Source, sound: list[Source], config: Config) -> bool:
        if source.elides and any(len(other.text) > len(source.text) for other in sound):
            return True
        wholes = self.completions(source.text) if source.elides or not source.named else ()
        return any(self.parse(source.path, whole, config) is None for whole in wholes)
