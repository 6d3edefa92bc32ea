"""A case's `user`, in our own format or in another tool's file."""

from typing import Any

from skilljudge.checks.rules.matching import PatternError, find
from skilljudge.suites.evals.entry import Entry
from skilljudge.suites.evals.spec import AnswerSpec, UserSpec


def read_user(case: Entry) -> UserSpec | None:
    """A `user` that is only a name or a role is another tool's key, and is left to be reported as such."""
    given = case.peek("user")
    if isinstance(given, list) and any(isinstance(item, dict) and "when" in item for item in given):
        raise case.error('"user" should be an object. Put this list under its key "answers"', "user")
    if not isinstance(given, dict):
        return None
    if not Entry(case.document, given).has("answers", "answer", "brief", "max_turns", "when"):
        Entry(case.document, given, (*case.at, "user")).refuse_typos(UserSpec.model_fields)
        return None
    user = case.table("user")
    answers = [_answer(user.apart(keys, item)) for keys, item in user.items("answers")]
    values: dict[str, Any] = {"answers": answers, "brief": user.text("brief")}
    return user.validate(UserSpec, user.take_all() | values)


def _answer(entry: Entry) -> AnswerSpec:
    entry.refuse_decimals(*AnswerSpec.model_fields)
    texts = {key: entry.text(key) for key in AnswerSpec.model_fields}
    answer = entry.validate(AnswerSpec, entry.take_all() | texts)
    try:
        find(answer.when, "")
    except PatternError as error:
        raise entry.error(str(error), "when") from None
    return answer
