"""Leading the user to a model judge: one question at a terminal, and the command that settles what is left open."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import typer

from skilljudge.cli.next_step import Step, again
from skilljudge.core.config import CONFIG_NAME, Config, save_judge
from skilljudge.core.errors import FatalError, InputError, Readiness, display_path
from skilljudge.core.scenario import Selection
from skilljudge.judge.panel import judge_readiness
from skilljudge.pipeline.finished import Finished
from skilljudge.reports.console import printable
from skilljudge.reports.wording import count

# Models that the providers' SDKs list, and that have a published price.
_API_JUDGES = ("anthropic:claude-sonnet-5-5", "openai:gpt-5.6-terra")
_CLI_JUDGES = {"claude": "Claude Code", "codex": "Codex"}
_USUAL_REQUEST = (6000, 600)  # tokens in and out, for a price to go by


@dataclass(frozen=True)
class Offer:
    spec: str
    readiness: Readiness


def _model_judges(config: Config) -> Iterator[Offer]:
    """The agent's own CLI first. Finding out who is ready sends nothing."""
    agents = {agent.partition(":")[0] for agent in config.agent}
    for spec in (*sorted(_CLI_JUDGES, key=lambda name: name not in agents), *_API_JUDGES):
        try:
            yield Offer(spec, judge_readiness(spec, config))
        except InputError as error:  # such as a CLI's settings that cannot be read, which no command here needs
            yield Offer(spec, Readiness(spec, False, str(error)))


# The question


def may_ask(config: Config) -> bool:
    """Whether no judge is named, and a person is there to name one."""
    if "judge" in config.model_fields_set or config.json_output:
        return False
    if os.environ.get("CI", "").lower() not in ("", "0", "false"):
        return False
    if not (os.isatty(0) and os.isatty(2)):
        return False
    with suppress(OSError):
        return os.tcgetpgrp(0) == os.getpgrp()  # a job in the background would be stopped for reading
    return True


def with_chosen_judge(selection: Selection) -> Selection:
    """Asks, and saves the answer."""
    spec = ask_for_judge(selection.config)
    remember(spec)
    return replace(selection, config=selection.config.model_copy(update={"judge": (spec,)}))


def ask_for_judge(config: Config) -> str:
    offers = list(_model_judges(config))
    ready = [offer for offer in offers if offer.readiness.ready]
    ready.append(Offer("local", judge_readiness("local", config)))
    _say("Which judge should grade the assertions?", "")
    for number, offer in enumerate(ready, 1):
        _say(f"  {number}  {offer.spec}  ({offer.readiness.detail})", f"     {_terms(offer, config)}")
    if others := [offer.spec.partition(":")[0] for offer in offers if not offer.readiness.ready]:
        _say("", f"Not ready: {', '.join(others)}. `skilljudge doctor` says what each needs.")
    _say("", f"Type a number, or any judge, as openai:MODEL. It is saved in {CONFIG_NAME}.")
    while True:
        try:
            return _meant(_read_answer(), [offer.spec for offer in ready], config)
        except _WrongAnswer as wrong:
            _say(str(wrong))


class _WrongAnswer(Exception):
    """The question is put again."""


def _read_answer() -> str:
    try:
        print("Judge [1]: ", end="", file=sys.stderr, flush=True)
        line = sys.stdin.buffer.readline()
    except KeyboardInterrupt:
        _say("")
        raise FatalError("no judge was chosen. Nothing was spent or saved.") from None
    if not line.endswith(b"\n"):
        _say("")
        raise InputError("no judge was chosen. Answer the question, or name one with --judge.")
    return line.decode(errors="replace").strip()


def _meant(answer: str, listed: list[str], config: Config) -> str:
    known = {str(number): spec for number, spec in enumerate(listed, 1)}
    known |= {spec.partition(":")[0]: spec for spec in listed}
    if spec := known.get(answer.lower() or "1"):
        return spec
    if answer.isdigit() or len(answer.split()) > 1 or not answer.isprintable():
        raise _WrongAnswer(f"That is no judge. Type a number from 1 to {len(listed)}.")
    try:
        readiness = judge_readiness(answer, config)
    except InputError as error:
        raise _WrongAnswer(error) from None
    if not readiness.ready:
        raise _WrongAnswer(readiness)
    return answer


def _terms(offer: Offer, config: Config) -> str:
    """What this judge sends, and what it costs."""
    from skilljudge.core.events import Usage
    from skilljudge.llm.api_model import provider_for
    from skilljudge.llm.base import cost_of

    if offer.spec == "local":
        return "Sends nothing; free, after one download. Leaves many checks open."
    if offer.spec in _CLI_JUDGES:
        return f"Sends transcripts through {_CLI_JUDGES[offer.spec]}; spends that login's plan or credit."
    provider = provider_for(offer.spec, config.judging.timeout)
    if provider.url:
        return "Sends transcripts to that server; costs what it charges."
    cost = cost_of(provider.model, Usage(_USUAL_REQUEST[0], 0, _USUAL_REQUEST[1]), config)
    price = "billed by the token" if cost is None else f"about ${cost:.2f} for a trial of {_USUAL_REQUEST[0]:,} tokens"
    return f"Sends transcripts to {type(provider).__name__}; {price}."


def remember(spec: str) -> None:
    """An answer that cannot be saved still holds for this command."""
    try:
        _say(f"Saved the judge {spec} in {display_path(save_judge(spec))}.", "")
    except (InputError, OSError) as error:
        _say(f"warning: the judge is not saved ({error}). Next time, pass --judge {shlex.quote(spec)}.", "")


def _say(*lines: str) -> None:
    print("\n".join(map(printable, lines)), file=sys.stderr)


# What the local judge left open


def settling(context: typer.Context, run: Finished) -> Step | None:
    """How a model judge would settle a run's open checks."""
    if set(run.config.judge) != {"local"}:
        return None
    checks = (check for trial in run.trials for check in trial.checks)
    left = sum(check.open and (check.judge == "local" or check.tier == "behavior") for check in checks)
    if not left:
        return None
    offer = _likeliest(run.config)
    words = ["--judge", offer.spec, "--out", display_path(run.folder.path)]
    if "regrade" in context.params:
        words.append("--regrade")
    advice = f"The local judge left {count(left, 'check')} open. A model judge settles them, with no agent launched"
    if not offer.readiness.ready:
        advice += f". None is ready ({offer.spec}: {offer.readiness.detail}). After `{offer.readiness.mend}`"
    return Step(f"{advice}:", again(context, words, without=("judge", "max_cost")))


def _likeliest(config: Config) -> Offer:
    """The first that is ready, else a CLI that lacks only its login, else one that lacks only a key."""
    offers = []
    for offer in _model_judges(config):
        if offer.readiness.ready:
            return offer
        if offer.readiness.mend and (offer.spec in _API_JUDGES or shutil.which(offer.spec)):
            offers.append(offer)
    return offers[0] if offers else replace(offer, readiness=replace(offer.readiness, mend="skilljudge doctor"))
