"""The entailment model."""

import os
from pathlib import Path

import ctranslate2
import numpy as np
from tokenizers import Tokenizer

from skilljudge.core.errors import FatalError

_PROMPT = '{text}\n\nBased on the paragraph above can we conclude that "{claim}"?\n\nOPTIONS:\n- yes\n- no'


class Entailment:
    """Threads may share it. It works on as many texts at once as it has workers, each on one core."""

    def __init__(self, folder: Path, workers: int) -> None:
        try:
            self._tokenizer = Tokenizer.from_file(os.fspath(folder / "tokenizer.json"))
            self._translator = ctranslate2.Translator(os.fspath(folder), inter_threads=workers, intra_threads=1)
        except Exception as error:  # tokenizers reports a damaged file as a bare Exception
            raise FatalError(
                f"the local judge's model could not be loaded ({error}). Delete {folder} to have it fetched again."
            ) from error

    def log_odds(self, text: str, claim: str) -> float:
        """How much likelier it is than not, in nats, that the text shows the claim."""
        prompt = _PROMPT.format(text=text, claim=claim).encode(errors="replace").decode()
        tokens = [self._tokenizer.id_to_token(number) for number in self._tokenizer.encode(prompt).ids]
        [result] = self._translator.translate_batch(
            [tokens], beam_size=1, min_decoding_length=0, max_decoding_length=1, return_logits_vocab=True
        )
        yes, no, capital_yes, capital_no = np.array(result.logits[0][0]).ravel()[:4]
        return float(np.logaddexp(yes, capital_yes) - np.logaddexp(no, capital_no))
