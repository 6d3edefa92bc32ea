"""The proof rule: what a judge's verdict needs before it counts."""

from skilljudge.core.evidence import Evidence
from skilljudge.core.results.outcome import Outcome
from skilljudge.judge.base import Question, View
from skilljudge.judge.matching import Needle
from skilljudge.judge.quotes import locate
from skilljudge.judge.replies import Verdict

_SHOWN_OF_QUOTE = 120


def verify(verdict: Verdict, question: Question, view: View) -> Outcome:
    """The verdict with its evidence, or `unverified` with what it lacks."""
    if verdict.verdict == "not_applicable" and not question.conditional:
        return Outcome.unverified("the judge said not_applicable, but the assertion has no condition")
    needs_quote = verdict.verdict == ("fail" if question.forbids else "pass")
    if needs_quote and verdict.basis != "quote":
        rule = "a prohibition fails" if question.forbids else "a requirement passes"
        return _lacks(verdict, f"it rests on absence, and {rule} only by a quote")

    evidence: list[Evidence] = []
    for quote in filter(str.strip, verdict.quotes):
        if not (found := locate(quote, view)):
            return _lacks(verdict, _why_refused(quote))
        evidence += found
    spans = tuple(dict.fromkeys(evidence))
    if verdict.verdict == "not_applicable":
        return Outcome("skipped", verdict.reason, spans, by_absence=True, skip="not_applicable")
    if verdict.basis == "quote" and all(span.source == "output" for span in spans):
        return _lacks(verdict, "it quotes only tool output, not the agent" if spans else "it gave no quote")
    by_absence = verdict.basis == "absence" or (question.forbids and verdict.verdict == "pass")
    return Outcome(verdict.verdict, verdict.reason, spans, by_absence)


def _lacks(verdict: Verdict, cause: str) -> Outcome:
    return Outcome.unverified(f"the judge said {verdict.verdict}, but {cause}")


def _why_refused(quote: str) -> str:
    shown = " ".join(quote.split())
    shown = shown if len(shown) <= _SHOWN_OF_QUOTE else shown[:_SHOWN_OF_QUOTE] + "…"
    if not Needle(quote).is_substantial:
        return f'the quote "{shown}" is too short to show anything'
    return f'the quote "{shown}" is not in what the agent wrote or did'
