"""MLflow's UI on the project's runs, for whoever holds a secret."""

import logging
import os
import secrets
import socket
import warnings

import uvicorn
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

_REFUSAL = "Open one of the links that `alzmodels runs` printed. They change each time that it starts."
# Drops the token from the address. The UI would open on its pages for language models, beside a chat.
_WELCOME = """<!doctype html><script>
localStorage["mlflow.workflowType_v1"] = '"machine_learning"';
localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] = "true";
location.replace("/" + location.hash);
</script>"""


class NeedsToken:
    """Admits a request with the token: in the link at first and then in a cookie, or in a header."""

    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self._app, self._token = app, token
        self._cookie = f"alzmodels-runs-{port}"  # a browser shares cookies between a host's ports

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._choose(HTTPConnection(scope))(scope, receive, send)

    def _choose(self, request: HTTPConnection) -> ASGIApp:
        in_link = self._is_token(request.query_params.get("token", ""))
        in_header = self._is_token(request.headers.get("authorization", "").removeprefix("Bearer "))
        in_cookie = self._is_token(request.cookies.get(self._cookie, ""))
        if not (in_link or in_header or (in_cookie and not _is_from_another_page(request))):
            return PlainTextResponse(_REFUSAL, 403)
        if "/mlflow/assistant" in request.scope["path"]:  # it would send runs to a language model
            return PlainTextResponse("MLflow's assistant is switched off.", 404)
        if in_link and request.scope["path"] == "/":
            welcome = HTMLResponse(_WELCOME)
            welcome.set_cookie(self._cookie, self._token, httponly=True, samesite="strict")
            return welcome
        return self._app

    def _is_token(self, offered: str) -> bool:
        return secrets.compare_digest(offered.encode(), self._token.encode())


def _is_from_another_page(request: HTTPConnection) -> bool:
    """A page on another local port gets the cookie sent too, and MLflow would trust it."""
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def serve(store: str, listener: socket.socket, token: str) -> None:
    """Serve until Ctrl-C, in this process: `mlflow ui` starts up to 16, and lets anyone in."""
    os.environ.update(
        _MLFLOW_SERVER_FILE_STORE=store,
        MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
        MLFLOW_ENABLE_AI_GATEWAY="false",
    )
    warnings.filterwarnings("ignore", "starlette.middleware.wsgi")  # MLflow's import, not ours
    from mlflow.server.fastapi_app import create_fastapi_app

    # The UI tries features that a local store lacks, and MLflow logs each try as an error.
    logging.getLogger("mlflow.server.handlers").setLevel(logging.CRITICAL)
    app = NeedsToken(create_fastapi_app(), token, listener.getsockname()[1])
    # At its usual level uvicorn would log each address, and so the token.
    config = uvicorn.Config(app, lifespan="off", ws="none", log_level="warning", timeout_graceful_shutdown=2)
    uvicorn.Server(config).run([listener])
