"""The kinds of judge that `--judge` can name. Each is imported only when it is named."""

from collections.abc import Callable
from dataclasses import dataclass

from skilljudge.core.config import Config
from skilljudge.core.errors import InputError, Readiness, suggest
from skilljudge.core.results.cache import Cache
from skilljudge.judge.base import Judge
from skilljudge.llm.base import Model


@dataclass(frozen=True)
class Kind:
    usage: str
    open: Callable[[str, Config, Cache, int], Judge]
    readiness: Callable[[str, Config], Readiness]
    batches: bool = False
    varies: bool = True  # asked twice, it may answer differently, so that votes mean something
    model: Callable[[str, Config, int], Model] | None = None  # the language model behind it, for other work


def _open_local(spec: str, config: Config, cache: Cache, concurrency: int) -> Judge:
    from skilljudge.judge.local.judge import LocalJudge

    return LocalJudge(config)


def _local_readiness(spec: str, config: Config) -> Readiness:
    from skilljudge.judge.local.judge import local_readiness

    return local_readiness(config)


def _api_model(spec: str, config: Config, concurrency: int, batches: Cache | None = None) -> Model:
    from skilljudge.llm.api_model import ApiModel, provider_for

    return ApiModel(provider_for(spec, config.judging.timeout), config, concurrency, batches)


def _open_api(spec: str, config: Config, cache: Cache, concurrency: int) -> Judge:
    from skilljudge.judge.model_judge import ModelJudge

    return ModelJudge(spec, _api_model(spec, config, concurrency, cache if config.batch else None), config, cache)


def _api_readiness(spec: str, config: Config) -> Readiness:
    from skilljudge.llm.api_model import provider_for

    return provider_for(spec, config.judging.timeout).readiness(f"judge {spec}")


def _cli_model(spec: str, config: Config, concurrency: int) -> Model:
    from skilljudge.judge.cli_model import CliModel

    return CliModel(spec, config, concurrency)


def _open_cli(spec: str, config: Config, cache: Cache, concurrency: int) -> Judge:
    from skilljudge.judge.model_judge import ModelJudge

    return ModelJudge(spec, _cli_model(spec, config, concurrency), config, cache)


def _cli_readiness(spec: str, config: Config) -> Readiness:
    from skilljudge.judge.cli_model import cli_readiness

    return cli_readiness(spec, config)


_KINDS = {
    "local": Kind("local", _open_local, _local_readiness, varies=False),
    "anthropic": Kind("anthropic:MODEL", _open_api, _api_readiness, batches=True, model=_api_model),
    "openai": Kind("openai:MODEL", _open_api, _api_readiness, batches=True, model=_api_model),
    "claude": Kind("claude[:MODEL]", _open_cli, _cli_readiness, model=_cli_model),
    "codex": Kind("codex[:MODEL]", _open_cli, _cli_readiness, model=_cli_model),
}


def kind_of(spec: str) -> Kind:
    """Raises `InputError` for a spec that names no judge."""
    name, _, model = spec.partition(":")
    if name not in _KINDS:
        raise InputError(f'unknown judge "{spec}". {suggest(name, [*_KINDS, "none"])}')
    kind = _KINDS[name]
    if kind.usage.endswith(":MODEL") and not model.strip():
        raise InputError(f'the judge "{spec}" needs a model: {kind.usage}')
    if model and "MODEL" not in kind.usage:
        raise InputError(f'the judge "{name}" takes no model here. Set local_model under [judging].')
    return kind


def open_model(config: Config, work: str, concurrency: int = 1) -> tuple[str, Model]:
    """The first language model among the judges, and its name. `work` says what needs it. Nothing is sent yet."""
    for spec in config.judge:
        if spec != "none" and (make := kind_of(spec).model):
            if not (readiness := kind_of(spec).readiness(spec, config)).ready:
                raise InputError(str(readiness))
            return spec, make(spec, config, concurrency)
    usages = ", ".join(kind.usage for kind in _KINDS.values() if kind.model)
    raise InputError(f"{work} needs a language model. Name one with --judge: {usages}")
