"""Where in a transcript a claim could be shown. Every sentence is ranked, so that the model need read only a few."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from skilljudge.judge.base import View
from skilljudge.judge.local.actions import came_to_nothing, loads_skill, runs_command
from skilljudge.judge.local.claims import Claim
from skilljudge.judge.local.names import Choice
from skilljudge.judge.local.sentences import Sentence, sentences_of
from skilljudge.judge.local.words import terms

_WINDOW_CHARACTERS = 600
_SEEDS = 40
_MOST_QUOTES = 5
_LEAST_GAIN = 0.15  # the share of a claim that a further quote must add
_QUERY_WEIGHT = 0.3  # any answer repeats the query's words, so they show little
_LONG_TEXT = 50  # sentences; in a longer text a rare word is no more telling


@dataclass(frozen=True)
class Excerpt:
    """Sentences for the model to read together, and the ones among them that bear on the claim."""

    sentences: tuple[Sentence, ...]
    quotes: tuple[Sentence, ...]  # the most telling first
    coverage: float  # the share of the claim's terms that it has, rare ones counting for more
    focus: float  # the same for its best sentence
    named: float  # the share of the claim's names that it has; 0 if the claim has none
    scattered: bool  # its sentences come from all over


class Index:
    """The agent's own sentences, by term."""

    def __init__(self, view: View) -> None:
        self.sentences = sentences_of(view)
        self.places: dict[str, list[int]] = defaultdict(list)
        for number, sentence in enumerate(self.sentences):
            for term in sentence.terms:
                self.places[term].append(number)
        self.had_tools = any(passage.role == "call" for passage in view.passages)
        self._asked = terms(view.query)

    def weight(self, term: str) -> float:
        rarity = math.log(1 + min(len(self.sentences), _LONG_TEXT) / (1 + len(self.places.get(term, ()))))
        return (rarity + 0.5) * (_QUERY_WEIGHT if term in self._asked else 1)


class Search:
    """One claim against one transcript."""

    def __init__(self, index: Index, claim: Claim) -> None:
        self._sentences, self._had_tools, self._claim = index.sentences, index.had_tools, claim
        weights = {term: index.weight(term) for term in sorted(claim.terms)}
        total = sum(weights.values())
        self._weights = {term: weight / total for term, weight in weights.items()}
        self._terms: dict[int, frozenset[str]] = {}
        self._names: dict[int, frozenset[Choice]] = {}
        wanted = claim.terms.union(*(terms(name.text) for choice in claim.names for name in choice))
        if any(name.roughly is not None for choice in claim.names for name in choice):
            wanted |= {term for term in index.places if term[0].isdigit()}
        for number in sorted({number for term in wanted for number in index.places.get(term, ())}):
            if self._admits(sentence := index.sentences[number]):
                text = sentence.text if claim.mention else sentence.affirmed
                found = sentence.terms if text == sentence.text else terms(text) | sentence.implied
                self._terms[number] = claim.terms & found
                self._names[number] = frozenset(c for c in claim.names if any(name.found_in(text) for name in c))

    def missing_names(self) -> list[Choice]:
        """What the claim names that the agent's own text has nowhere."""
        found = self._named(list(self._names))
        return [choice for choice in self._claim.names if choice not in found]

    def excerpts(self, count: int) -> list[Excerpt]:
        """The most promising stretches, best first, and then the best sentences from all over, if they have more."""
        ranked = sorted(self._terms, key=self._rank, reverse=True)
        windows = sorted(map(self._window, ranked[:_SEEDS] or self._last_words()), key=self._worth, reverse=True)
        chosen: list[list[int]] = []
        for window in windows:
            if len(chosen) < count and all(len({*window} & {*other}) * 2 <= len(window) for other in chosen):
                chosen.append(window)
        distinct = {(self._terms[number], self._names[number]): number for number in reversed(ranked)}
        gathered = sorted(self._cover(list(distinct.values())))
        excerpts = [self._excerpt(window, scattered=False) for window in chosen]
        if chosen and self._worth(gathered) >= self._worth(chosen[0]) + _LEAST_GAIN:
            excerpts.append(self._excerpt(gathered, scattered=True))
        return excerpts

    def _admits(self, sentence: Sentence) -> bool:
        if came_to_nothing(sentence.passage) and not self._claim.forbidden:
            return False
        if sentence.kind == "bad_example" and not self._claim.mention:
            return False
        if loads_skill(sentence.passage):
            return self._claim.deed or "skill" in self._claim.terms  # a skill's name shows nothing else
        if not self._claim.deed:
            return True
        if sentence.kind == "suggestion":
            return not self._had_tools
        return runs_command(sentence.passage) if self._claim.command else sentence.kind == "code"

    def _last_words(self) -> list[int]:
        """With no word in common, the end of the answer is the best guess."""
        return [number for number, sentence in enumerate(self._sentences) if self._admits(sentence)][-1:]

    def _rank(self, number: int) -> tuple[float, bool, int]:
        """Of equals, what was done comes before what was said, and the later before the earlier."""
        return self._worth([number]), self._sentences[number].passage.role != "message", number

    def _coverage(self, numbers: Sequence[int]) -> float:
        found = frozenset[str]().union(*(self._terms.get(number, ()) for number in numbers))
        return sum(weight for term, weight in self._weights.items() if term in found)

    def _named(self, numbers: Sequence[int]) -> frozenset[Choice]:
        return frozenset[Choice]().union(*(self._names.get(number, ()) for number in numbers))

    def _share_named(self, numbers: Sequence[int]) -> float:
        return len(self._named(numbers)) / max(len(self._claim.names), 1)

    def _worth(self, numbers: Sequence[int]) -> float:
        return self._coverage(numbers) + 0.5 * self._share_named(numbers)

    def _window(self, seed: int) -> list[int]:
        """The seed with its neighbours in the same passage, as many as fit."""
        window, room = [seed], _WINDOW_CHARACTERS - len(self._sentences[seed].text)
        sides = [self._neighbours(seed, -1), self._neighbours(seed, 1)]
        while sides:
            side = sides.pop(0)
            if (number := next(side, None)) is not None and len(self._sentences[number].text) < room:
                room -= len(self._sentences[number].text) + 1
                window.append(number)
                sides.append(side)
        return sorted(window)

    def _neighbours(self, seed: int, step: int) -> Iterator[int]:
        number = seed + step
        while 0 <= number < len(self._sentences) and self._sentences[number].passage is self._sentences[seed].passage:
            if self._admits(self._sentences[number]):
                yield number
            number += step

    def _cover(self, numbers: Sequence[int]) -> list[int]:
        """The few sentences that between them have the most of the claim, in the order of what they add."""
        cover: list[int] = []
        while numbers and len(cover) < _MOST_QUOTES:
            best = max(numbers, key=lambda number: (self._worth([*cover, number]), self._rank(number)))
            adds_a_name = self._named([*cover, best]) != self._named(cover)
            if cover and not adds_a_name and self._worth([*cover, best]) < self._worth(cover) + _LEAST_GAIN:
                break
            cover.append(best)
        return cover

    def _excerpt(self, numbers: Sequence[int], scattered: bool) -> Excerpt:
        return Excerpt(
            tuple(self._sentences[number] for number in numbers),
            tuple(self._sentences[number] for number in self._cover(numbers)),
            self._coverage(numbers),
            max(self._coverage([number]) for number in numbers),
            self._share_named(numbers),
            scattered,
        )
