"""A web server that answers only this computer, whoever knows its secret, and there only its own pages."""

import logging
import mimetypes
import secrets
import socket
import threading
import time
import webbrowser
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from contextvars import copy_context
from typing import Any, NamedTuple
from wsgiref.util import shift_path_info

from flask import Flask, Response, abort, request
from waitress import create_server, wasyncore
from werkzeug.exceptions import HTTPException
from werkzeug.utils import redirect

from tymbal._common.errors import TymbalError

Json = dict[str, Any]
_LOOPBACK = "127.0.0.1"
_LARGEST_REQUEST = 1 << 20  # some thousands of boxes
_LARGEST_IN_MEMORY = 1 << 28  # of an answer; waitress would put a larger one in a temporary file
_THREADS = 8  # a browser asks for six things at a time
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; media-src blob:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_NO_TOKEN = "This address lacks tymbal's secret, which is new at each start. Open the whole address that it printed."


class OutOfDate(TymbalError):
    """What a tab asks for rests on something that has changed since the tab showed it."""


class Addresses(NamedTuple):
    """Where a server is reached."""

    page: str  # holds the secret
    once: str  # leads there one time only, since other accounts can read what a browser was started with


def guarded_app(name: str, static: bool = True) -> Flask:
    """An application that refuses other sites' pages, and answers every error with `{"error": words}`."""
    mimetypes.add_type("text/javascript", ".js")  # Windows may be set to say otherwise
    app = Flask(name, static_folder="static" if static else None)
    app.config["MAX_CONTENT_LENGTH"] = _LARGEST_REQUEST
    app.before_request(_refuse_strangers)
    app.after_request(_confined)
    app.register_error_handler(HTTPException, lambda error: ({"error": error.description}, error.code))
    for kind, status in {TymbalError: 422, OSError: 422, OutOfDate: 409}.items():
        app.register_error_handler(kind, lambda error, status=status: ({"error": str(error)}, status))
    return app


@contextmanager
def listening(app: Flask, port: int = 0) -> Iterator[Addresses]:
    """Serve on the loopback address, on other threads, until the block ends."""
    try:
        bound = socket.create_server((_LOOPBACK, port))
    except (OSError, OverflowError) as error:
        raise TymbalError(f"Port {port} is in use or not allowed. Choose another, or leave it out.") from error
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a request that has to wait is no news
    gate, origin = _Gate(app), f"http://{_LOOPBACK}:{bound.getsockname()[1]}"
    connections: dict[int, Any] = {}
    limits = {
        "threads": _THREADS,
        "channel_request_lookahead": 1,
        "max_request_body_size": 2 * _LARGEST_REQUEST,
        "outbuf_overflow": _LARGEST_IN_MEMORY,
    }
    with closing(bound):
        server = create_server(gate, connections, sockets=[bound], ident="tymbal", **limits)
        (loop := threading.Thread(target=server.run, daemon=True)).start()
        try:
            yield Addresses(f"{origin}/{gate.token}/", f"{origin}/{gate.ticket}")
        finally:
            server.task_dispatcher.shutdown()
            server.trigger.pull_trigger(lambda: wasyncore.close_all(connections))
            loop.join()


def serve_until_interrupted(app: Flask, port: int, open_browser: bool) -> None:
    """Print the address, open it if asked to, and return at Ctrl+C."""
    with listening(app, port) as addresses, suppress(KeyboardInterrupt):
        print(addresses.page, flush=True)
        if open_browser:  # some browsers do not return until they are closed
            threading.Thread(target=webbrowser.open, args=[addresses.once], daemon=True).start()
        while True:
            time.sleep(3600)  # unlike waiting for a thread, this can be interrupted on Windows too


class _Gate:
    """Passes on the requests whose path starts with the token.

    It is not kept in a cookie, which the browser would also send to any other account's server on this computer.
    """

    def __init__(self, app: Flask) -> None:
        self.token, self.ticket = secrets.token_hex(20), secrets.token_hex(20)
        self._app, self._context, self._unused = app, copy_context(), threading.Lock()

    def __call__(self, environ: dict[str, Any], start: Any) -> Iterable[bytes]:
        given = (shift_path_info(environ) or "").encode()
        is_token = secrets.compare_digest(given, self.token.encode())
        if is_token and environ["PATH_INFO"]:
            return self._context.copy().run(self._app, environ, start)
        if is_token or (secrets.compare_digest(given, self.ticket.encode()) and self._unused.acquire(blocking=False)):
            return _confined(redirect(f"/{self.token}/", Response=Response))(environ, start)
        return _confined(Response(_NO_TOKEN, 403, mimetype="text/plain"))(environ, start)


def _refuse_strangers() -> None:
    """Browsers say where a request comes from, and a page cannot change that.

    Any port passes in the host's name, so that an SSH tunnel works. A page on another port is another origin.
    """
    host = request.headers.get("Host", "")
    name, _, port = host.partition(":")
    own = f"http://{host}"
    if (
        name not in (_LOOPBACK, "localhost")
        or port.strip("0123456789")
        or request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        or request.headers.get("Origin", own) != own
        or not request.headers.get("Referer", f"{own}/").startswith(f"{own}/")
    ):
        abort(403, "Only tymbal's own page is answered. Paste the address that it printed into the address bar.")


def _confined(response: Any) -> Any:
    for name, value in _HEADERS.items():
        if name != "Content-Security-Policy" or name not in response.headers:  # a report brings its own
            response.headers[name] = value
    return response


def handed_to(app: Flask, path: str) -> Any:
    """The answer that another application gives to this request, if asked for this path of its own."""
    return Response.force_type(app, request.environ | {"PATH_INFO": f"/{path}".encode().decode("latin-1")})  # type: ignore[arg-type]


def is_wanted() -> Callable[[], bool]:
    """A function that says whether the browser is still waiting for the answer to this request."""
    has_left = request.environ.get("waitress.client_disconnected", lambda: False)  # by `channel_request_lookahead`
    return lambda: not has_left()


def body() -> Json:
    sent = request.get_json()  # which a form cannot send
    return sent if isinstance(sent, dict) else abort(400, "Send a JSON object.")


def value(sent: Json, name: str, default: Any) -> Any:
    """A value from a request's body, which must have the type of its default."""
    found = sent.get(name, default)
    if type(found) not in ((int, float) if type(default) is float else (type(default),)):
        abort(400, f"Send a JSON object whose {name} is a {type(default).__name__}.")
    return found


def texts(sent: Json, name: str) -> list[str]:
    """A list of strings from a request's body."""
    return [value({name: each}, name, "") for each in value(sent, name, [])]
