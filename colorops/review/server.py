"""The local web app of `colorops review`."""

import secrets
import socket
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware

from colorops.errors import UsageError
from colorops.review.api import Api
from colorops.review.security import AccessMiddleware
from colorops.review.workspace import Workspace
from colorops.validation import validate_integer


class ReviewServer:
    """Listens on loopback from its creation, so that `address` can be opened before `run` is called."""

    def __init__(self, directory: Path, port: int = 0) -> None:
        """A `port` of 0 selects a free one. Raises `UsageError` if the directory or the port cannot be used."""
        port = validate_integer("port", port, 0, 65535)
        self.workspace = Workspace(directory)
        try:
            self._socket = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise UsageError(f"the port {port} is in use or reserved. Leave out --port, or choose another") from error
        # Accepted sockets inherit this. Without it, each response waits 40 ms for a delayed acknowledgement.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        token, port = secrets.token_urlsafe(24), self._socket.getsockname()[1]
        self.address = f"http://127.0.0.1:{port}/?token={token}"
        app = Starlette(
            routes=Api(self.workspace).create_routes(), middleware=[Middleware(AccessMiddleware, token, port)]
        )
        config = uvicorn.Config(
            app, lifespan="off", ws="none", log_config=None, access_log=False, proxy_headers=False, server_header=False
        )
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Serve until Ctrl-C or `stop`. A save that is under way is finished first."""
        try:
            self._server.run([self._socket])
        finally:
            self.workspace.close()

    def stop(self) -> None:
        self._server.should_exit = True
