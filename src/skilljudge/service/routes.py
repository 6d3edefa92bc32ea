"""The ASGI app: the routes of Valkyrie's benchmark-service contract."""

from importlib.metadata import version

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket

from skilljudge.core.errors import InputError
from skilljudge.service import operations
from skilljudge.service.access import Access
from skilljudge.service.datasets import FOLDERS, Dataset, check_datasets
from skilljudge.service.messages import ScoreRequest, parse, refuse_oversized
from skilljudge.service.settings import Refusal, Settings
from skilljudge.service.streams import Stream


def create_app(settings: Settings) -> Starlette:
    check_datasets(settings)
    app = Starlette(
        routes=[
            Route("/health", _health),
            Route("/version", _version),
            Route("/v1/datasets", _datasets),
            Route("/verify-task-ids", _verify_task_ids),
            Route("/retrieve-task/", _retrieve_task),
            Route("/final-score/", _final_score, methods=["POST"]),
            Route("/evaluate-response/", _evaluate_response, methods=["POST"]),
            WebSocketRoute("/ws/setup-task", _set_up),
            WebSocketRoute("/ws/evaluate-instance", _evaluate),
        ],
        middleware=[Middleware(Access, token=settings.token)],
        exception_handlers=dict.fromkeys((InputError, OSError, HTTPException, ClientDisconnect, Exception), _error),
    )
    app.state.settings = settings
    return app


async def _error(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return JSONResponse({"detail": error.detail}, error.status_code, error.headers)
    return JSONResponse({"detail": str(error)}, error.status if isinstance(error, Refusal) else 500)


def _dataset(request: Request, name: str | None = None) -> Dataset:
    return Dataset(request.app.state.settings, name or request.query_params.get("dataset"))


async def _health(request: Request) -> JSONResponse:
    return JSONResponse({"status": "ok"})


def _version(request: Request) -> JSONResponse:
    ours = version("skilljudge")
    return JSONResponse(
        {
            "framework_version": ours,
            "service_name": "skilljudge",
            "service_version": ours,
            "dataset_version": None,
            "dataset_version_selection": False,
            "eval_mode": "text",  # the contract's default. The others promise routes that grade a submission.
        }
    )


def _datasets(request: Request) -> JSONResponse:
    return JSONResponse({"datasets": list(FOLDERS)})


def _verify_task_ids(request: Request) -> JSONResponse:
    dataset = _dataset(request)
    if named := request.query_params.getlist("task_ids"):
        dataset.require(named)
        return JSONResponse({"task_ids": named})
    return JSONResponse({"task_ids": _sliced(dataset.task_ids(), request.query_params.get("slice", ""))})


def _sliced(task_ids: list[str], notation: str) -> list[str]:
    """A number alone is where to start."""
    try:
        bounds = [int(part) if part else None for part in notation.split(":")]
        bounds += [None] * (3 - len(bounds))
        return task_ids[slice(*bounds)]
    except (ValueError, TypeError):
        raise Refusal("slice should be start:stop:step, such as 0:10, with a step other than 0") from None


def _retrieve_task(request: Request) -> JSONResponse:
    """`skip_validation` changes nothing: an id is always looked up."""
    if "task_id" not in request.query_params:
        raise Refusal("task_id is missing")
    return JSONResponse(_dataset(request).task(request.query_params["task_id"]).description())


async def _final_score(request: Request) -> JSONResponse:
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        refuse_oversized(content)
    asked = parse(ScoreRequest, content)
    _dataset(request, asked.dataset).require(list(asked.evaluation_results))
    return JSONResponse(operations.final_score(asked.evaluation_results))


async def _evaluate_response(request: Request) -> JSONResponse:
    raise Refusal("a task is graded in its sandbox, not by a response. Use /ws/evaluate-instance")


async def _set_up(socket: WebSocket) -> None:
    await Stream(socket, socket.app.state.settings).serve(operations.set_up)


async def _evaluate(socket: WebSocket) -> None:
    await Stream(socket, socket.app.state.settings).serve(operations.evaluate)
