"""Where in a transcript a claim could be shown. Every sentence is ranked, so that the model need read only a few."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from skilljudge.judge.local.claims import Claim
from skilljudge.judge.local.names import Choice
from skilljudge.judge.local.sentences import Sentence
from skilljudge.judge.local.words import terms

WINDOW_CHARACTERS = 600
_SEEDS = 40
_MOST_QUOTES = 4


@dataclass(frozen=True)
class Excerpt:
    """Sentences for the model to read together, and the ones among them that bear on the claim."""

    sentences: tuple[Sentence, ...]
    quotes: tuple[Sentence, ...]
    coverage: float  # the share of the claim's terms that it has, rare ones counting for more
    lacks: tuple[Choice, ...]  # names of the claim that it does not have


class Index:
    def __init__(self, sentences: Sequence[Sentence]) -> None:
        self.sentences = sentences
        self.places: dict[str, list[int]] = defaultdict(list)
        for number, sentence in enumerate(sentences):
            for term in sentence.terms:
                self.places[term].append(number)


class Search:
    """One claim against one transcript."""

    def __init__(self, index: Index, claim: Claim) -> None:
        self._sentences = index.sentences
        self._claim = claim
        places = {term: index.places.get(term, []) for term in sorted(claim.terms)}
        rarity = {
            term: math.log(1 + min(len(index.sentences), 50) / (1 + len(found))) + 0.5 for term, found in places.items()
        }
        total = sum(rarity.values())
        self._weights = {term: weight / total for term, weight in rarity.items()}
        self._terms: dict[int, frozenset[str]] = {}
        self._names: dict[int, frozenset[Choice]] = {}
        for number in sorted({number for found in places.values() for number in found}):
            sentence = index.sentences[number]
            if self._admits(sentence):
                text = sentence.text if claim.mention else sentence.affirmed
                self._terms[number] = claim.terms & (sentence.terms if text == sentence.text else terms(text))
                self._names[number] = frozenset(c for c in claim.names if any(name.found_in(text) for name in c))

    def missing_names(self) -> list[Choice]:
        """What the claim names that the agent's own text has nowhere."""
        found = frozenset().union(*self._names.values())
        return [choice for choice in self._claim.names if choice not in found]

    def excerpts(self, count: int) -> list[Excerpt]:
        """The most promising stretches, best first, and then the best sentences from all over."""
        seeds = sorted(self._terms, key=self._rank, reverse=True)[:_SEEDS] or self._last_words()
        windows = sorted(map(self._window, seeds), key=self._worth, reverse=True)
        chosen: list[list[int]] = []
        for window in windows:
            if len(chosen) < count and all(len({*window} & {*other}) * 2 <= len(window) for other in chosen):
                chosen.append(window)
        gathered = self._cover(list(self._terms))
        if chosen and self._worth(gathered) > self._worth(chosen[0]):
            chosen.append(gathered)
        return [self._excerpt(numbers) for numbers in chosen]

    def _admits(self, sentence: Sentence) -> bool:
        return sentence.code or not self._claim.deed

    def _last_words(self) -> list[int]:
        return [number for number, sentence in enumerate(self._sentences) if self._admits(sentence)][-1:]

    def _rank(self, number: int) -> tuple[float, int]:
        return self._worth([number]), number

    def _coverage(self, numbers: Sequence[int]) -> float:
        found = frozenset().union(*(self._terms.get(number, ()) for number in numbers))
        return sum(weight for term, weight in self._weights.items() if term in found)

    def _named(self, numbers: Sequence[int]) -> frozenset[Choice]:
        return frozenset().union(*(self._names.get(number, ()) for number in numbers))

    def _worth(self, numbers: Sequence[int]) -> float:
        return self._coverage(numbers) + 0.5 * len(self._named(numbers)) / max(len(self._claim.names), 1)

    def _window(self, seed: int) -> list[int]:
        """The seed with its neighbours in the same passage, as many as fit."""
        window, room = [seed], WINDOW_CHARACTERS - len(self._sentences[seed].text)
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
        """The few sentences that between them have the most of the claim."""
        cover: list[int] = []
        while numbers and len(cover) < _MOST_QUOTES:
            best = max(numbers, key=lambda number: (self._worth([*cover, number]), *self._rank(number)))
            adds_a_name = self._named([*cover, best]) != self._named(cover)
            if cover and not adds_a_name and self._worth([*cover, best]) < self._worth(cover) + 0.15:
                break
            cover.append(best)
        return sorted(cover)

    def _excerpt(self, numbers: Sequence[int]) -> Excerpt:
        named = self._named(numbers)
        return Excerpt(
            tuple(self._sentences[number] for number in numbers),
            tuple(self._sentences[number] for number in self._cover(numbers)),
            self._coverage(numbers),
            tuple(choice for choice in self._claim.names if choice not in named),
        )
