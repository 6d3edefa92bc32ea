"""Other tools' assertions."""

from skilljudge.scenarios.draft import Draft
from skilljudge.scenarios.entry import Entry
from skilljudge.scenarios.spec import AssertionSpec


def add_claims(draft: Draft, case: Entry) -> None:
    draft.assertions += [AssertionSpec(text=text) for text in case.texts("success_criteria")]
