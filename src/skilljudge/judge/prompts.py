"""The judge's templates, and the transcript as text that cannot be mistaken for them."""

import html
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from skilljudge.core.errors import InputError
from skilljudge.core.files.text import read_text
from skilljudge.core.scenario import Question
from skilljudge.judge.base import Passage, Role, View

if TYPE_CHECKING:
    from jinja2 import Template

Scope = Literal["whole", "part", "excerpts"]

TEMPLATES = ("system.md", "transcript.md", "assertions.md", "reading.md")
GAP = "\n[...]\n"

_TAGS: dict[Role, str] = {
    "message": "agent_said",
    "call": "agent_call",
    "file": "agent_file",
    "output": "tool_out",
    "user": "user_said",
}
_RESERVED = ("query", "transcript", "assertion", "assertions")
_PACKAGE = Path(__file__).parents[1]


class Prompts:
    """The built-in templates, with those of the user's folder in their place."""

    def __init__(self, folder: Path | None = None) -> None:
        if folder and not any((folder / name).is_file() for name in TEMPLATES):
            raise InputError(f"holds no judge template. Expected one of: {', '.join(TEMPLATES)}.", folder)
        self._paths = {
            name: folder / name if folder and (folder / name).is_file() else _built_in() / name for name in TEMPLATES
        }
        self.sources = {name: read_text(path) for name, path in self._paths.items()}
        closed = {tag for source in self.sources.values() for tag in re.findall(r"</([\w-]+)>", source)}
        names = "|".join(sorted({*closed, *_RESERVED, *_TAGS.values()}))
        # The second branch is for chat templates' control tokens, which some servers obey wherever they stand.
        self._tag = re.compile(rf"<(?=\s*/?\s*(?:{names})(?![\w-])|\|\w+\|>)", re.I)

    def check(self) -> None:
        """Raises `InputError` for a template that is broken, or that leaves out what a verdict depends on."""
        probe = "skilljudge-probe"
        self.system()
        if probe not in self.transcript("", [Passage(0, "message", probe)], "whole"):
            raise InputError("must show the transcript: add {{ transcript }}", self._paths["transcript.md"])
        if self.assertions([Question(probe, probe)], {}, "whole").count(probe) < 2:
            raise InputError("must show each assertion's id and text", self._paths["assertions.md"])
        if self.reading({probe: probe}).count(probe) < 2:
            raise InputError("must show each statement's id and text", self._paths["reading.md"])

    def system(self) -> str:
        return self._render("system.md")

    def transcript(self, query: str, passages: Sequence[Passage], scope: Scope) -> str:
        """The first half of a request. It is the same for every ask about these passages, so providers can cache it."""
        groups = groupby(passages, key=lambda passage: (passage.event, passage.role, passage.label))
        elements = [self._element(role, label, list(group)) for (_, role, label), group in groups]
        return self._render("transcript.md", query=self.escape(query), transcript="\n".join(elements), scope=scope)

    def assertions(
        self, questions: Sequence[Question], complaints: Mapping[str, str], scope: Scope, view: View | None = None
    ) -> str:
        """The second half. `complaints` say, by id, why an earlier verdict was not accepted."""
        shown = [
            {
                "id": shown_id(question),
                "text": self.escape(question.text),
                "forbids": question.forbids,
                "conditional": question.conditional,
                "disputable": question.disputable,
                "pass_examples": [self.escape(example) for example in question.pass_examples],
                "fail_examples": [self.escape(example) for example in question.fail_examples],
                "complaint": self.escape(complaints.get(question.id, "")),
            }
            for question in questions
        ]
        view = view or View("", ())
        unseen = [self.escape(gap.what) for gap in view.gaps]
        return self._render("assertions.md", assertions=shown, scope=scope, unseen=unseen, answer_only=view.answer_only)

    def explains(self, word: str) -> bool:
        """Whether the judge is told of this part of the reply's format. A user's template need not know of it."""
        return f'"{word}"' in self.sources["assertions.md"]

    def reading(self, texts: Mapping[str, str]) -> str:
        """The request to say how these assertions, by id, are to be read."""
        statements = [{"id": id, "text": self.escape(text)} for id, text in texts.items()]
        return self._render("reading.md", statements=statements)

    def _element(self, role: Role, label: str, passages: Sequence[Passage]) -> str:
        attribute = f' {"path" if role == "file" else "name"}="{_attribute(label)}"' if label else ""
        text = self.escape(GAP.join(passage.text for passage in passages))
        return f"<{_TAGS[role]}{attribute}>{text}</{_TAGS[role]}>"

    def escape(self, text: str) -> str:
        return self._tag.sub("&lt;", text)

    def _render(self, name: str, **values: Any) -> str:
        template = self._templates[name]
        try:
            text = template.render(values)
        except Exception as error:  # a user's template can raise anything
            raise InputError(f"the template failed: {error}", self._paths[name]) from error
        return text.encode(errors="replace").decode()  # half a surrogate pair cannot be sent

    @cached_property
    def _templates(self) -> dict[str, "Template"]:
        from jinja2 import StrictUndefined, TemplateSyntaxError
        from jinja2.sandbox import SandboxedEnvironment

        environment = SandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
        templates = {}
        for name, source in self.sources.items():
            try:
                templates[name] = environment.from_string(source)
            except TemplateSyntaxError as error:
                raise InputError(f"not a valid template: {error.message}", self._paths[name], error.lineno) from None
        return templates


def shown_id(question: Question) -> str:
    """The id as the judge sees it, and so as its reply has it."""
    return _attribute(question.id)


def _attribute(text: str) -> str:
    return html.escape(text, quote=False).replace('"', "&quot;").replace("\n", " ")


def _built_in() -> Path:
    """A wheel has the templates inside the package; a checkout has them at its top."""
    shipped = _PACKAGE / "judge_prompts"
    return shipped if shipped.is_dir() else _PACKAGE.parents[1] / "judge_prompts"
