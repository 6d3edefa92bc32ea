"""Reading a client's JSON. No refusal repeats what was sent, as that holds credentials."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, ValidationError

from skilljudge.service.operations import Result
from skilljudge.service.settings import Refusal

LARGEST_MESSAGE = 10 * 1024 * 1024

Model = TypeVar("Model", bound=BaseModel)


class SandboxRequest(BaseModel):
    task_id: str
    instance_id: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$", max_length=200)]  # it goes into a URL
    sandbox_provider: dict[str, Any] | None = Field(default=None, repr=False)
    dataset: str | None = None


class ScoreRequest(BaseModel):
    evaluation_results: dict[str, Result | None]
    dataset: str | None = None


def refuse_oversized(content: bytes | bytearray) -> None:
    if len(content) > LARGEST_MESSAGE:
        raise Refusal(f"the message is larger than {LARGEST_MESSAGE >> 20} MiB", 413)


def parse(model: type[Model], content: bytes | bytearray) -> Model:
    refuse_oversized(content)
    try:
        return model.model_validate_json(content)
    except ValidationError as error:
        first = error.errors()[0]
    if first["type"] == "json_invalid":
        raise Refusal(f"the message is not JSON: {first['msg'].removeprefix('Invalid JSON: ')}")
    place = ".".join(map(str, first["loc"]))[:200] or "the message"
    if first["type"] == "missing":
        raise Refusal(f"{place} is missing")
    raise Refusal(f"{place} should{first['msg'].partition(' should')[2] or ' be valid'}")
