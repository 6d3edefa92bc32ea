"""The benchmark service. Its ASGI app is public: `uvicorn skilljudge.service:app`."""

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from starlette.types import ASGIApp

    app: ASGIApp

__all__ = ["app"]


def __getattr__(name: str) -> "ASGIApp":
    """The app is made on first use, as it reads the environment and needs an extra."""
    if name != "app":
        raise AttributeError(name)
    return _app()


@cache
def _app() -> "ASGIApp":
    from skilljudge.service.settings import read_settings, require_extra

    require_extra("serve")
    from skilljudge.service.routes import create_app

    return create_app(read_settings())
