"""`skilljudge serve`."""

from typing import Annotated

from typer import Option

from skilljudge.core.errors import InputError

Host = Annotated[
    str, Option("--host", metavar="ADDRESS", help="Where to listen. Beyond loopback, set SKILLJUDGE_SERVE_TOKEN.")
]
Port = Annotated[int, Option("--port", metavar="N", min=0, max=65535, help="The port; 0 takes a free one.")]


def command(host: Host = "127.0.0.1", port: Port = 8001) -> None:
    """Serve task folders to Valkyrie, as a benchmark service."""
    import logging
    import socket

    from skilljudge.service.settings import PROVIDERS, TOKEN, is_loopback, read_settings, require_extra

    require_extra("serve")
    import uvicorn

    from skilljudge.service.routes import create_app

    settings = read_settings()
    if not (settings.token or is_loopback(host)):
        raise InputError(f"--host {host} would let other machines in. Set {TOKEN} first, to a long random text")
    app = create_app(settings)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"cannot listen: {error.strerror}. Choose another --host or --port") from None
    log = logging.getLogger(__name__)
    if not settings.providers:
        log.warning("No sandbox can be reached, as %s lists no provider.", PROVIDERS)
    shown = f"[{host}]" if ":" in host else host
    log.info("Serving %s at http://%s:%d", settings.root, shown, listener.getsockname()[1])
    uvicorn.Server(uvicorn.Config(app)).run([listener])
