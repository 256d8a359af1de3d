"""`alzmodels runs`, as its user and as another account on the machine."""

import json
import re
import signal
import socket
import subprocess
import sys
from functools import partial
from http.client import HTTPConnection

import psutil
from click.testing import CliRunner

from alzmodels.cli import main
from alzmodels.options import StudyOptions
from alzmodels.runtime.recorder import recorder
from alzmodels.runtime.records import Record

SEARCH = "/api/2.0/mlflow/experiments/search?max_results=9"


def ask(port, route, body=None, **headers):
    connection = HTTPConnection("127.0.0.1", port, timeout=120)
    headers["Content-Type"] = "application/json"
    connection.request("POST" if body else "GET", route, body and json.dumps(body), headers)
    response = connection.getresponse()
    return response.status, response.read().decode(), response.getheader("Set-Cookie")


def test_only_the_holder_of_the_link_gets_in(project):
    CliRunner().invoke(main, ["init", str(project)])
    with recorder(project, None, in_background=False) as write:
        write(Record.start("study", StudyOptions()))
    with psutil.Popen(
        [sys.executable, "-c", "from alzmodels.cli import main; main()", "runs", "--port", "0"],
        cwd=project,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
    ) as server:
        try:
            link = next(line for line in server.stdout if "study: " in line)
            port, token = re.search(r"127\.0\.0\.1:(\d+)/\?token=(\S{40,})#", link).groups()
            request = partial(ask, int(port))
            delete = partial(request, "/api/2.0/mlflow/experiments/delete", {"experiment_id": "1"})

            for route in (
                "/",
                "/health",
                "/version",
                "/graphql",
                "/static-files/x",
                SEARCH,
                "/?token=%C3%A9",
            ):
                assert request(route)[0] == 403
            assert delete()[0] == delete(Cookie=f"alzmodels-runs-{port}=guess")[0] == 403

            cookie, _, flags = request(f"/?token={token}")[2].partition(";")
            assert "HttpOnly" in flags
            assert delete(Cookie=cookie, Origin="http://127.0.0.1:1")[0] == 403
            assert "<title>MLflow" in request("/", Cookie=cookie)[1]
            assert "study" in request(SEARCH, Authorization=f"Bearer {token}")[1]
            assert request("/ajax-api/3.0/mlflow/assistant/config", Cookie=cookie)[0] == 404
            assert delete(Cookie=cookie, Origin=f"http://127.0.0.1:{port}")[0] == 200

            assert not server.children()
            assert token not in str([server.cmdline(), server.environ()])
        finally:
            server.send_signal(signal.SIGINT)
        assert server.stdout.read() == ""
    assert server.returncode == 0


def test_no_link_is_shown_for_a_port_that_someone_else_holds(project, monkeypatch):
    CliRunner().invoke(main, ["init", str(project)])
    monkeypatch.chdir(project)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        printed = CliRunner().invoke(main, ["runs", "--port", str(taken.getsockname()[1])]).output
    assert "is not free" in printed and "token" not in printed
