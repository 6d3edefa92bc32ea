"""From a Flan-T5 checkpoint to an int8 CTranslate2 model, with NumPy alone."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from ctranslate2.specs import TransformerSpec
from ctranslate2.specs.common_spec import Activation
from safetensors import safe_open
from tokenizers import Tokenizer

Weights = Callable[[str], Any]

# The decoder only ever answers yes or no, so the rest of its vocabulary is left out.
ANSWERS = ("▁yes", "▁no", "▁Yes", "▁No", "<pad>", "</s>", "<unk>")


def convert(checkpoint: Path, into: Path) -> None:
    """Write the model and its tokenizer into a folder that exists. Raises ValueError for another kind of model."""
    config = orjson.loads((checkpoint / "config.json").read_bytes())
    if config.get("model_type") != "t5" or config.get("tie_word_embeddings", True):
        raise ValueError("it is not a Flan-T5 model")
    tokenizer = Tokenizer.from_file(str(checkpoint / "tokenizer.json"))
    spec = TransformerSpec.from_config(
        (config["num_layers"], config["num_decoder_layers"]),
        config["num_heads"],
        pre_norm=True,
        activation=Activation.GELUTanh,
        ffn_glu=True,
        relative_attention_bias=True,
        rms_norm=True,
    )
    answers = [tokenizer.token_to_id(token) for token in ANSWERS]
    with safe_open(checkpoint / "model.safetensors", "numpy") as file:

        def weights(name: str) -> Any:
            return file.get_tensor(f"{name}.weight").astype(np.float32, copy=False)

        embeddings = weights("shared")
        spec.encoder.embeddings[0].weight = embeddings[: tokenizer.get_vocab_size()]
        spec.decoder.embeddings.weight = embeddings[answers]
        spec.decoder.projection.weight = weights("lm_head")[answers]
        for side in ("encoder", "decoder"):
            _fill_stack(getattr(spec, side), side, weights, config.get("relative_attention_max_distance", 128))
    spec.register_source_vocabulary([tokenizer.id_to_token(number) for number in range(tokenizer.get_vocab_size())])
    spec.register_target_vocabulary(list(ANSWERS))
    spec.config.bos_token = spec.config.decoder_start_token = "<pad>"
    spec.validate()
    spec.optimize(quantization="int8")
    spec.save(str(into))
    shutil.copyfile(checkpoint / "tokenizer.json", into / "tokenizer.json")


def _fill_stack(stack: Any, side: str, weights: Weights, max_distance: int) -> None:
    stack.scale_embeddings = False
    stack.layer_norm.gamma = weights(f"{side}.final_layer_norm")
    position_bias = weights(f"{side}.block.0.layer.0.SelfAttention.relative_attention_bias")
    for number, layer in enumerate(stack.layer):
        block = f"{side}.block.{number}.layer"
        _fill_attention(layer.self_attention, f"{block}.0", "SelfAttention", ("qkv", "o"), weights)
        layer.self_attention.relative_attention_bias = position_bias
        layer.self_attention.relative_attention_max_distance = np.int32(max_distance)
        if side == "decoder":
            _fill_attention(layer.attention, f"{block}.1", "EncDecAttention", ("q", "kv", "o"), weights)
        feed_forward = f"{block}.{2 if side == 'decoder' else 1}"
        layer.ffn.layer_norm.gamma = weights(f"{feed_forward}.layer_norm")
        for ours, theirs in (("linear_0", "wi_0"), ("linear_0_noact", "wi_1"), ("linear_1", "wo")):
            getattr(layer.ffn, ours).weight = weights(f"{feed_forward}.DenseReluDense.{theirs}")


def _fill_attention(attention: Any, layer: str, kind: str, fused: tuple[str, ...], weights: Weights) -> None:
    attention.queries_scale = 1.0
    attention.layer_norm.gamma = weights(f"{layer}.layer_norm")
    for linear, letters in zip(attention.linear, fused, strict=True):
        linear.weight = np.concatenate([weights(f"{layer}.{kind}.{letter}") for letter in letters])
