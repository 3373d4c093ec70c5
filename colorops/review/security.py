"""Access control. Other web pages in the user's browser, and other users of the machine, can reach a loopback port."""

import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class AccessMiddleware:
    """Refuses a request without the token, for another host (DNS rebinding), or from another origin.

    The token is a query parameter and not a cookie, since browsers send cookies to every port of a host.
    """

    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self.app, self.token = app, token.encode()
        self.hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        reason = self._find_refusal(HTTPConnection(scope))
        await (PlainTextResponse(reason, 403) if reason else self.app)(scope, receive, send_with_headers)

    def _find_refusal(self, connection: HTTPConnection) -> str | None:
        host = connection.headers.get("host")
        if host not in self.hosts:
            return "The Host header must name this machine's loopback address."
        if connection.headers.get("origin", f"http://{host}") != f"http://{host}":
            return "Requests from other origins are refused."
        if not secrets.compare_digest(connection.query_params.get("token", "").encode(errors="replace"), self.token):
            return "The token is missing or outdated. Open the address that `colorops review` has printed."
        return None
