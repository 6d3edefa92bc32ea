"""The user's side of one trial: the query, answers to the agent's questions, and the follow-ups."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from typing import Literal

from skilljudge.agents.base import Environment, TrialError
from skilljudge.agents.questions import Asked, questions_in, questions_of_call
from skilljudge.core.errors import FatalError, InputError
from skilljudge.core.events import Usage
from skilljudge.core.facts import Transcript
from skilljudge.core.user import ChatMessage, ScriptedAnswer, UserTurn
from skilljudge.llm.base import total_usage
from skilljudge.llm.retries import Failure
from skilljudge.sandbox.process import in_thread
from skilljudge.transcripts.read import read_transcript

NO_ANSWER = "(The user gave no answer.)"

_MATCH_SECONDS = 2
_QUOTED = 200

Speaker = Literal["follow_up", "script", "model"]


class Conversation:
    def __init__(self, environment: Environment) -> None:
        self._environment, self._trial, self._out = environment, environment.trial, environment.out
        self._user = self._trial.scenario.user
        self._follow_ups = list(self._user.follow_ups)
        self._unsent = list(self._user.answers)
        self._turns_left = self._user.max_turns
        self._chat = [ChatMessage("user", self._trial.scenario.query)]
        self._bill: list[Usage] = []
        self._messages_heard = self._plain_text_heard = 0
        self._files: dict[str, str | None] = {}
        if self._user.takes_questions:
            self._out.metadata.settings["user"] = str(self._trial.user_model) if self._user.brief else "scripted"

    async def turns(self) -> AsyncIterator[tuple[int, str]]:
        """The query, and then each message of the user's, numbered from 0."""
        number = 0
        text: str | None = self._trial.scenario.query
        while text is not None:
            yield number, text
            number += 1
            text = await self._next_message()

    async def answer_call(self, arguments: object) -> dict[str, str]:
        """What a question tool returns: for each question's text, its answer."""
        so_far = await self._listen()
        answers: dict[str, str] = {}
        speakers: list[Speaker] = []
        for question in questions_of_call(arguments):
            self._chat.append(ChatMessage("agent", str(question)))
            said, by = await self._answer([question])
            answers[question.text] = said or NO_ANSWER
            speakers += by
            self._chat.append(ChatMessage("user", answers[question.text]))
        self._turns_left -= bool(speakers)
        await self._record("\n".join(answers.values()), speakers, so_far, by_tool=True)
        return answers

    async def _next_message(self) -> str | None:
        if not self._user.takes_questions and not self._follow_ups:
            return None
        heard_before = len(self._chat)
        so_far = await self._listen()
        text = None
        speakers: list[Speaker] = []
        if self._user.takes_questions and so_far.ending in ("completed", "unknown"):
            closing = self._closing_words(so_far, self._chat[heard_before:])
            text, speakers = await self._answer(questions_in(closing))
            self._turns_left -= bool(text)
            if not text:
                self._note_near_misses(closing)
        if not text and self._follow_ups:
            text, speakers = self._follow_ups.pop(0), ["follow_up"]
        if text:
            self._chat.append(ChatMessage("user", text))
            await self._record(text, speakers, so_far)
        return text

    async def _listen(self) -> Transcript:
        """Take in what the agent has said since the user last spoke. Its calls and its thinking stay out."""
        so_far = await in_thread(lambda: read_transcript(self._out.path, "completed"))
        said = [event.text for event in so_far.events if event.kind == "message" and not event.subagent]
        if so_far.format == "answer":  # the plain answers of all turns are one text
            whole = "".join(said)
            new = [whole[self._plain_text_heard :].strip()]
            self._plain_text_heard = len(whole)
        else:
            new = said[self._messages_heard :]
            self._messages_heard = len(said)
        self._chat += [ChatMessage("agent", text) for text in new if text]
        return so_far

    @staticmethod
    def _closing_words(so_far: Transcript, new: Sequence[ChatMessage]) -> str:
        """What it asked itself on the way, and then worked past, awaits no answer."""
        early = {event.text for event in so_far.answers}
        return "\n\n".join(message.text for message in new if message is new[-1] or message.text in early)

    async def _answer(self, questions: Sequence[Asked]) -> tuple[str | None, list[Speaker]]:
        """The script answers first. The model gets the rest, and may see a question where none was recognised."""
        if self._turns_left <= 0:
            self._note_unanswered(questions, f"the user had used up max_turns ({self._user.max_turns})")
            return None, []
        scripted: list[ScriptedAnswer] = []
        rest = []
        for question in questions:
            matching = self._scripted(question)
            scripted += matching
            if not matching:
                rest.append(question)
        scripted = list(dict.fromkeys(scripted))
        self._unsent = [answer for answer in self._unsent if answer not in scripted]
        parts = list(dict.fromkeys(answer.say for answer in scripted))
        speakers: list[Speaker] = ["script"] if parts else []
        if not self._user.brief:
            self._note_unanswered(rest, "no scripted answer matches it")
        elif rest or not parts:
            if played := await self._ask_model(self._user.brief, parts):
                parts.append(played)
                speakers.append("model")
            else:
                self._note_unanswered(rest, "the model that plays the user had no more to say")
        return "\n".join(parts) or None, speakers

    def _scripted(self, question: Asked) -> list[ScriptedAnswer]:
        """For each pattern that matches, the first of its answers that is still unsent, or else its last."""
        chosen = []
        for when in dict.fromkeys(answer.when for answer in self._user.answers):
            if _matches(when, str(question)):
                own = [answer for answer in self._user.answers if answer.when == when]
                chosen.append(next((answer for answer in own if answer in self._unsent), own[-1]))
        return chosen

    async def _ask_model(self, brief: str, already_said: Sequence[str]) -> str | None:
        model = self._trial.user_model
        if model is None:
            raise InputError("no model plays the user: name one with --judge")
        chat = [*self._chat, *(ChatMessage("user", text) for text in already_said)]
        scrubbed = [ChatMessage(message.speaker, self._out.secrets.scrub(message.text)) for message in chat]
        try:
            with self._out.clock_stopped():
                return await model.reply(brief, scrubbed, self._bill)
        except Failure as error:
            raise TrialError(f"the model that plays the user failed: {error}") from None
        except FatalError as error:
            raise InputError(f"the model that plays the user failed: {error}") from None
        finally:
            self._out.metadata.user_usage = total_usage(self._bill)

    async def _record(self, text: str, speakers: Sequence[Speaker], so_far: Transcript, by_tool: bool = False) -> None:
        metadata = self._out.metadata
        with self._out.clock_stopped():
            await self._environment.fetch_workspace()  # the program may still be running
            await in_thread(lambda: self._environment.record_changes(so_far))
        turn = UserTurn(text, tuple(dict.fromkeys(speakers)), by_tool)
        if metadata.files is not None:
            changed = dict(sorted(metadata.files.items() - self._files.items()))
            turn = replace(turn, files=changed, gone=tuple(sorted(self._files.keys() - metadata.files.keys())))
            self._files = metadata.files
        metadata.user_turns = [*metadata.user_turns, turn]

    def _note_unanswered(self, questions: Sequence[Asked], why: str) -> None:
        for question in questions:
            self._note(f'Unanswered: "{question.text[:_QUOTED]}", as {why}.')

    def _note_near_misses(self, closing: str) -> None:
        if self._turns_left <= 0:
            return
        for answer in self._unsent:
            if _matches(answer.when, closing):
                self._note(f"/{answer.when}/ matches the agent's words but no question in them, so it got no answer.")

    def _note(self, note: str) -> None:
        if note not in self._out.metadata.notes:
            self._out.metadata.notes = [*self._out.metadata.notes, note]


def _matches(when: str, text: str) -> bool:
    import regex

    try:
        return regex.search(when, text, flags=regex.MULTILINE, timeout=_MATCH_SECONDS) is not None
    except TimeoutError:
        raise TrialError(f"the pattern /{when}/ took more than {_MATCH_SECONDS} s; simplify it") from None
