"""Where in a transcript a claim could be shown. Every sentence is ranked, so that the model need read only a few."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from skilljudge.judge.base import View
from skilljudge.judge.local.actions import came_to_nothing, tool_of, writes_file
from skilljudge.judge.local.claims import Claim
from skilljudge.judge.local.names import Choice, Name
from skilljudge.judge.local.sentences import Sentence, sentences_of
from skilljudge.judge.local.words import affirmed, pairs, terms

_WINDOW_CHARACTERS = 600
_SEEDS = 40
_MOST_QUOTES = 5
_LEAST_GAIN = 0.15  # the share of a claim that a further quote must add
_INSTALLS = terms("install")
_SELF_REPORT = re.compile(r"\W*(?:\w+,? )?(?:I|We|TODO|FIXME)\b|\[[ x]\]")


@dataclass(frozen=True)
class Excerpt:
    """The stretch that has most of a claim, and how much of the claim the transcript has."""

    lines: tuple[tuple[Sentence, str], ...]  # each sentence, and the part of it that may count
    quotes: tuple[Sentence, ...]  # the fewest sentences that have what there is of the claim, the most telling first
    coverage: float  # the share of the claim's terms in the quotes
    phrasing: float  # the share of the claim's neighbouring terms that some sentence has close together
    whole: bool  # there is something of each part of a compound claim
    lacks: tuple[Choice, ...]


class Index:
    """The agent's own sentences, by term."""

    def __init__(self, view: View) -> None:
        self.sentences = sentences_of(view)
        self.places: dict[str, list[int]] = defaultdict(list)
        for number, sentence in enumerate(self.sentences):
            for term in terms(f"{sentence.action} {sentence.text}"):
                self.places[term].append(number)
        # Once there are files, they are the work, and a message only describes it.
        self._wrote_files = any(passage.role == "file" or writes_file(passage) for passage in view.passages)
        self._kinds = {each.kind for each in self.sentences if each.passage.role == "file" or not self._wrote_files}

    def proof_in(self, sentence: Sentence, claim: Claim) -> str:
        """The part of a sentence that could prove the claim. Words about the work prove only what was said."""
        passage = sentence.passage
        if passage.role == "call":
            return f"{sentence.action} {sentence.work}".strip() if _call_counts(sentence, claim) else ""
        if claim.topic == "speech" and not claim.advises:
            return sentence.text
        if claim.topic == "speech":
            return "" if sentence.kind == "bad_example" else affirmed(sentence.text)
        if claim.topic == "action" or (self._wrote_files and passage.role == "message"):
            return ""
        if sentence.kind in ("code", "listing"):
            return sentence.work
        if sentence.kind == "bad_example" or claim.topic == "code" or _SELF_REPORT.match(sentence.text):
            return ""
        # Prose is the work itself only where there is no code for it to be about.
        names_code = any(not name.number for choice in claim.names for name in choice)
        if "code" in self._kinds or ("listing" in self._kinds and names_code):
            return ""
        return sentence.text if claim.negative else affirmed(sentence.text)

    def use_of(self, name: Name) -> Sentence | None:
        """The first sentence that has the name, other than to turn it down. A call that was refused counts too."""
        for sentence in self.sentences:
            if sentence.kind == "bad_example" or not name.found_in(f"{sentence.action} {sentence.text}"):
                continue
            if sentence.kind != "prose" or name.found_in(affirmed(sentence.text)):
                return sentence
        return None


def _call_counts(sentence: Sentence, claim: Claim) -> bool:
    passage = sentence.passage
    if came_to_nothing(passage) or claim.topic == "speech":
        return False
    if passage.tool == "shell":
        return not _INSTALLS & terms(sentence.work) - claim.terms  # to install a thing is not to use it
    if passage.tool == "skill":
        return "skill" in claim.terms  # a skill's name shows nothing else
    if writes_file(passage):
        is_path = bool(sentence.action)  # which shows only that there is such a file
        return claim.topic != "action" and (
            not is_path or any("." in name.text for each in claim.names for name in each)
        )
    if passage.tool == "read":
        return bool(claim.terms & terms("read open"))
    # The arguments of any other tool may be a to-do, a search or a brief. They show only how that tool was used.
    return terms(tool_of(passage).rpartition("__")[2]) <= claim.terms


class Search:
    """One claim against one transcript."""

    def __init__(self, index: Index, claim: Claim) -> None:
        self._index, self._sentences, self._claim = index, index.sentences, claim
        self._pairs: set[frozenset[str]] = set()
        self._terms: dict[int, frozenset[str]] = {}
        self._names: dict[int, frozenset[Choice]] = {}
        wanted = claim.terms.union(*(terms(name.text) for choice in claim.names for name in choice))
        for number in sorted({number for term in wanted for number in index.places.get(term, ())}):
            text = self._proof_in(number)
            if found := wanted & terms(text):
                self._terms[number] = found
                if len(found) > 1:
                    self._pairs |= claim.pairs & pairs(text, reach=2)
                self._names[number] = frozenset(c for c in claim.names if any(name.found_in(text) for name in c))

    def best_excerpt(self) -> Excerpt | None:
        """None if nothing that could prove the claim has a word of it."""
        ranked = sorted(self._terms, key=self._rank, reverse=True)
        if not ranked:
            return None
        window = max(map(self._window, ranked[:_SEEDS]), key=self._worth)
        distinct = {(self._terms[number], self._names[number]): number for number in reversed(ranked)}
        quotes = self._cover([*window, *distinct.values()])
        return Excerpt(
            lines=tuple((self._sentences[number], self._proof_in(number)) for number in window),
            quotes=tuple(self._sentences[number] for number in quotes),
            coverage=self._share(quotes),
            phrasing=len(self._pairs) / len(self._claim.pairs) if self._claim.pairs else self._share(quotes),
            whole=all(part & self._found(ranked) for part in self._claim.parts),
            lacks=tuple(choice for choice in self._claim.names if choice not in self._named(ranked)),
        )

    def _proof_in(self, number: int) -> str:
        return self._index.proof_in(self._sentences[number], self._claim)

    def _rank(self, number: int) -> tuple[float, bool, int]:
        """Of equals, what was done comes before what was said, and the later before the earlier."""
        return self._worth([number]), self._sentences[number].passage.role != "message", number

    def _found(self, numbers: Sequence[int]) -> frozenset[str]:
        return frozenset[str]().union(*(self._terms.get(number, ()) for number in numbers))

    def _share(self, numbers: Sequence[int]) -> float:
        return len(self._claim.terms & self._found(numbers)) / max(len(self._claim.terms), 1)

    def _named(self, numbers: Sequence[int]) -> frozenset[Choice]:
        return frozenset[Choice]().union(*(self._names.get(number, ()) for number in numbers))

    def _worth(self, numbers: Sequence[int]) -> float:
        named = len(self._named(numbers)) / max(len(self._claim.names), 1)
        return self._share(numbers) + 0.5 * named

    def _window(self, seed: int) -> list[int]:
        """The seed with its neighbours in the same passage, as many as fit."""
        window, room = [seed], _WINDOW_CHARACTERS - len(self._sentences[seed].text)
        sides = [self._neighbours(seed, -1), self._neighbours(seed, 1)]
        while sides:
            side = sides.pop(0)
            number = next(side, None)
            if number is not None and len(self._sentences[number].text) < room:
                room -= len(self._sentences[number].text) + 1
                window.append(number)
                sides.append(side)
        return sorted(number for number in window if self._proof_in(number))

    def _neighbours(self, seed: int, step: int) -> Iterator[int]:
        number = seed + step
        while 0 <= number < len(self._sentences) and self._sentences[number].passage is self._sentences[seed].passage:
            yield number
            number += step

    def _cover(self, numbers: Sequence[int]) -> list[int]:
        """The few sentences that between them have the most of the claim, in the order of what they add."""
        cover: list[int] = []
        while len(cover) < _MOST_QUOTES:
            best = max(numbers, key=lambda number: (self._worth([*cover, number]), self._rank(number)))
            adds_a_name = self._named([*cover, best]) != self._named(cover)
            if cover and not adds_a_name and self._worth([*cover, best]) < self._worth(cover) + _LEAST_GAIN:
                break
            cover.append(best)
        return cover
