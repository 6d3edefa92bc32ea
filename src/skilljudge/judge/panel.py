"""The judges of a run, behind the verdict cache, and their votes as one verdict."""

import hashlib
import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from skilljudge.core.concurrency import together
from skilljudge.core.config import Config
from skilljudge.core.errors import InputError, Readiness, require_all
from skilljudge.core.events import Evidence, Usage
from skilljudge.core.results.cache import Cache, digest
from skilljudge.core.results.records import Outcome
from skilljudge.core.scenario import Question, Scenario
from skilljudge.judge.base import Gap, Judge, Judgement, View
from skilljudge.judge.kinds import kind_of
from skilljudge.judge.outputs import CUT_OUTPUT, SECOND_LOOK, USUAL, Budget, abridged
from skilljudge.judge.pictures import PicturesRefused, pictures_in, without_pictures
from skilljudge.judge.reading import Reader, Reading
from skilljudge.llm.base import total_usage

log = logging.getLogger(__name__)

# Raise it when the proof rule, or the form of a cached verdict, changes.
_RULES_VERSION = 2
_RETRY_STRIDE = 1000  # a retry is a vote under a number of its own, or it would get the saved reply again
_IN_DOUBT = (
    'no quote settles it, and its wording leaves open whether it requires or forbids. Set "forbids" on the assertion, '
    "or let a model judge read it"
)

Ballot = tuple[Judge, int]  # a judge, and the number of its vote


class Panel:
    """Grades a view with every judge and vote that it takes, and asks only what the cache does not hold."""

    def __init__(self, ballots: Sequence[Ballot], cache: Cache, in_batches: bool = False, retry: bool = False) -> None:
        self._ballots, self._cache, self._retry = ballots, cache, retry
        self._refusals: set[str] = set()
        self._judges = [judge for judge, vote in ballots if vote == 0]
        self.names = tuple(judge.name for judge in self._judges) or ("none",)
        readers = (getattr(judge, "reader", None) for judge in self._judges)
        self.reader: Reader | None = next(filter(None, readers), None)  # the first model among the judges
        self.comparer: object = next(filter(None, (getattr(judge, "comparer", None) for judge in self._judges)), None)
        # Votes go one by one, so that later ones hit the provider's prefix cache. A batch takes too long for that.
        self._first_round = len(ballots) // 2 + 1 if in_batches else 1

    def fingerprint(self) -> str:
        """Changes whenever the same view and question could get another verdict."""
        told_not_to_look = [judge.name for judge in self._judges if not getattr(judge, "takes_pictures", True)]
        ballots = [(judge.fingerprint(), vote) for judge, vote in self._ballots]
        return digest(_RULES_VERSION, ballots, *told_not_to_look)

    async def grade(self, view: View, questions: Sequence[Question]) -> Judgement:
        """An outcome for each question's id. Raises `FatalError` when no later call could work either."""
        if not self._ballots:
            return _for_all(questions, Outcome.skipped("not_asked", "no judge was asked"))
        if not _shows_work(view) and not any(gap.names for gap in view.gaps):
            return _for_all(questions, Outcome.broke("agent", "it wrote and did nothing that a judge could read"))
        bill: list[Usage] = []
        await self.read(each.text for each in questions if each.read_by is None)
        asked = [self.as_read(question) for question in questions]
        outcomes = await self._poll(view, asked, USUAL, bill)
        if disputed := [each for each in asked if outcomes[each.id].details.get("disputed")]:
            await self.read(each.text for each in disputed)
            outcomes |= await self._poll(view, [self.as_read(each) for each in disputed], USUAL, bill)
        if cut_short := [each for each in asked if outcomes[each.id].details.get("gap") == CUT_OUTPUT.what]:
            outcomes |= await self._poll(view, [self.as_read(each) for each in cut_short], SECOND_LOOK, bill)
        if self.reader:
            bill += self.reader.bill
            self.reader.bill.clear()
        return Judgement(outcomes, total_usage(bill))

    async def read(self, texts: Iterable[str]) -> None:
        """Has a model say how these assertions are to be read, if there is one. Raises `FatalError`."""
        if self.reader:
            await self.reader.read(texts, self._retry)

    def reading_of(self, text: str) -> Reading | None:
        """What the model has said of this assertion. It asks nothing."""
        return self.reader.known(text) if self.reader else None

    def as_read(self, question: Question) -> Question:
        reading = self.reading_of(question.text)
        return reading.applied_to(question) if reading else question

    async def close(self) -> None:
        for judge in self._judges:
            await judge.close()

    async def _poll(
        self, whole: View, questions: Sequence[Question], budget: Budget, bill: list[Usage]
    ) -> dict[str, Outcome]:
        """Takes votes until the rest could change nothing."""
        # Of the whole view, so that an edit to one assertion, which moves the excerpts, costs the others nothing.
        seen = digest(_view_digest(whole), tuple(budget))
        view = abridged(whole, questions, budget)
        votes: dict[str, list[Outcome]] = {question.id: [] for question in questions}
        left, count = self._ballots, self._first_round
        while left:
            unsettled = [each for each in questions if not is_settled(votes[each.id], len(left))]
            if not unsettled:
                break
            for judgement in await together(
                self._admitted_vote(ballot, view, seen, unsettled) for ballot in left[:count]
            ):
                bill.append(judgement.usage)
                for question in unsettled:
                    votes[question.id].append(judgement.outcomes[question.id])
            left, count = left[count:], 1
        return {id: tally(cast) for id, cast in votes.items()}

    async def _admitted_vote(self, ballot: Ballot, view: View, seen: str, questions: Sequence[Question]) -> Judgement:
        """A judge that takes no pictures votes on the rest, and what it was not shown counts against its absences."""
        judge, judgement = ballot[0], None
        if pictures_in(view.passages):
            try:
                if getattr(judge, "takes_pictures", False):
                    judgement = await self._vote(ballot, view, seen, questions)
            except PicturesRefused as refusal:
                if judge.name not in self._refusals:
                    log.warning("%s refused a request with pictures, so it is asked without: %s", judge.name, refusal)
                self._refusals.add(judge.name)
            if judgement is None:
                view, seen = without_pictures(view), digest(seen, "without pictures")
        if not _shows_work(view):
            return _for_all(questions, _not_shown(next(gap for gap in view.gaps if gap.names), judge.name))
        judgement = judgement or await self._vote(ballot, view, seen, questions)
        outcomes = {each.id: _admitted(judgement.outcomes[each.id], each, view) for each in questions}
        return Judgement(outcomes, judgement.usage)

    async def _vote(self, ballot: Ballot, view: View, seen: str, questions: Sequence[Question]) -> Judgement:
        judge, vote = ballot
        context = ("verdict", _RULES_VERSION, judge.fingerprint(), vote, seen)
        keys = {question.id: digest(context, question.for_cache()) for question in questions}
        outcomes = {id: _restored(kept) for id, key in keys.items() if (kept := self._cache.get(key))}
        again = {id: kept for id, kept in outcomes.items() if self._retry and kept.status == "unverified"}
        missing = [question for question in questions if question.id not in outcomes or question.id in again]
        if not missing:
            return Judgement(outcomes)
        retries = max((kept.details.get("retries", 0) + 1 for kept in again.values()), default=0)
        judgement = await judge.grade(view, missing, vote + retries * _RETRY_STRIDE)
        for question in missing:
            outcome = replace(judgement.outcomes[question.id], judge=judge.name)
            if retries:
                outcome = outcome.with_details(retries=retries)
            outcomes[question.id] = outcome
            if outcome.status != "error" and outcome.skip != "missing_tool":
                self._cache.put(keys[question.id], outcome)
        return Judgement(outcomes, judgement.usage)


def open_panel(config: Config, cache: Cache, concurrency: int, retry_unverified: bool = False) -> Panel:
    """The judges that the config names. Nothing heavy is loaded, and nothing sent, until a verdict is needed."""
    kinds = {spec: kind_of(spec) for spec in config.judge if spec != "none"}
    if config.batch and not any(kind.batches for kind in kinds.values()):
        raise InputError("--batch needs a judge with a batch API: anthropic:MODEL or openai:MODEL")
    if config.batch and not config.cache:
        log.warning("With --no-cache, a batch cannot be collected after this command is stopped.")
    judges = [(kind.open(spec, config, cache, concurrency), kind) for spec, kind in kinds.items()]
    ballots = [(judge, vote) for vote in range(config.votes) for judge, kind in judges if kind.varies or vote == 0]
    return Panel(ballots, cache, config.batch, retry_unverified)


def judge_readiness(spec: str, config: Config) -> Readiness:
    """Whether this judge could be asked. It sends nothing."""
    if spec == "none":
        return Readiness("judge none", True, "assertions are not judged")
    return kind_of(spec).readiness(spec, config)


def needs_a_judge(config: Config, scenarios: Sequence[Scenario]) -> bool:
    return "behavior" in config.tiers and any(scenario.questions for scenario in scenarios)


def require_judges(config: Config, scenarios: Sequence[Scenario]) -> None:
    if needs_a_judge(config, scenarios):
        require_all(judge_readiness(spec, config) for spec in config.judge)


def _admitted(vote: Outcome, question: Question, view: View) -> Outcome:
    """Whoever the judge is, absence proves nothing where the reading is in doubt or the view has a gap."""
    from skilljudge.judge.proof import gap_under

    is_open = vote.status == "unverified" or (vote.by_absence and vote.status != "skipped")
    if question.read_by is None and is_open:
        return replace(vote, status="unverified", reason=_IN_DOUBT, by_absence=False)
    if gap := gap_under(vote, question, view):
        return _not_shown(gap, vote.judge)
    return replace(vote, details={key: value for key, value in vote.details.items() if key != "unseen"})


def _not_shown(gap: Gap, judge: str | None) -> Outcome:
    skip = Outcome.skipped("unreadable", f"nothing was found, but the judge was not shown {gap.what}")
    return replace(skip, judge=judge).with_details(gap=gap.what)


def _shows_work(view: View) -> bool:
    return any(passage.own and passage.text.strip() for passage in view.passages)


def _for_all(questions: Sequence[Question], outcome: Outcome) -> Judgement:
    return Judgement({question.id: outcome for question in questions})


def _view_digest(view: View) -> str:
    seen = hashlib.sha256(view.query.encode(errors="replace"))
    seen.update(repr([view.answer_only, *(gap.what for gap in view.gaps)]).encode())
    for each in view.passages:
        head = f"\0{each.event} {each.role} {each.start} {len(each.text)} {each.label}\0"
        seen.update((head + each.text).encode(errors="replace"))
        if each.picture:
            seen.update(each.picture.data.encode())
    return seen.hexdigest()


def _restored(kept: dict[str, Any]) -> Outcome:
    return Outcome(**{**kept, "evidence": tuple(Evidence(**span) for span in kept["evidence"])})


def is_settled(votes: Sequence[Outcome], remaining: int) -> bool:
    """Whether the votes still to come could not change the verdict."""
    first, second, *_ = [*sorted(_count(votes).values(), reverse=True), 0, 0]
    return first - second > remaining


def tally(votes: Sequence[Outcome]) -> Outcome:
    """The majority's verdict, with every vote in its details. A tie is `unverified`."""
    if len(votes) == 1:
        return votes[0]
    counts = _count(votes)
    split = ", ".join(f"{n} {status}" for status, n in Counter(map(_name, votes)).most_common())
    if not counts:
        outcome = min(votes, key=lambda vote: ("error", "unverified", "skipped").index(vote.status))
    elif not is_settled(votes, 0):
        judges = ", ".join(dict.fromkeys(vote.judge or "" for vote in votes))
        outcome = replace(Outcome.unverified(f"the votes are tied: {split}"), judge=judges)
    else:
        name = counts.most_common(1)[0][0]
        outcome = min((vote for vote in votes if _name(vote) == name), key=lambda vote: vote.screening)
        firm = [vote for vote in votes if not vote.screening]
        stands_without_screening = is_settled(firm, 0) and _count(firm).most_common(1)[0][0] == name
        reason = outcome.reason if counts[name] == len(votes) else f"{outcome.reason} (votes: {split})".strip()
        outcome = replace(outcome, reason=reason, screening=not stands_without_screening)
    return outcome.with_details(votes=[vote.status for vote in votes], voters=[vote.judge for vote in votes])


def _name(vote: Outcome) -> str:
    return "not_applicable" if vote.skip == "not_applicable" else vote.status


def _count(votes: Sequence[Outcome]) -> Counter[str]:
    return Counter(name for name in map(_name, votes) if name in ("pass", "fail", "not_applicable"))
