"""Real TensorBoard and a headless Chromium, each on a port of its own at 127.0.0.1."""

import base64
import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
import urllib.error
import urllib.parse
import urllib.request

import pytest

LOADERS = ["python", "rust"]
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def eventually(get, what, seconds=60):
    """The first true result of get(). Servers answer with errors until they have read their files."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if result := get():
                return result
        except urllib.error.HTTPError as error:
            result = error.read()
        assert time.monotonic() < deadline, f"waited in vain for {what}: {result!r}"
        time.sleep(0.1)


@contextlib.contextmanager
def server(command, port_pattern):
    """Starts a program, gives the address that it reports, and ends it with its children."""
    with tempfile.NamedTemporaryFile("w+") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)

        def port():
            with open(log.name) as reader:
                text = reader.read()
            assert process.poll() is None, text
            return re.search(port_pattern, text)

        try:
            yield f"http://127.0.0.1:{eventually(port, command[0])[1]}"
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


class Board:
    def __init__(self, url):
        self.url = url

    def raw(self, route, body=None, **query):
        url = f"{self.url}/data/plugin/{route}?{urllib.parse.urlencode(query)}"
        request = urllib.request.Request(
            url, body and json.dumps(body).encode(), {"Content-Type": "text/plain"}
        )
        with DIRECT.open(request, timeout=60) as response:
            return response.read()

    def get(self, route, body=None, **query):
        """The route's JSON, once that is not empty."""
        return eventually(lambda: json.loads(self.raw(route, body, **query)), f"{route} {query}")

    def curve(self, run, tag, last_step):
        """The (step, value) pairs of a scalar, once they end at last_step."""

        def loaded():
            points = [(step, value) for _, step, value in self.get("scalars/scalars", run=run, tag=tag)]
            return points[-1][0] == last_step and points

        return eventually(loaded, f"step {last_step} of {tag}")


@contextlib.contextmanager
def tensorboard(program, logdir, loader="rust"):
    command = [program, "--logdir", logdir, "--host=127.0.0.1", "--port=0", "--reload_interval=1"]
    command.append(f"--load_fast={'true' if loader == 'rust' else 'false'}")
    with server(command, r"at http://127\.0\.0\.1:(\d+)") as url:
        yield Board(url)


# TensorBoard's page is made of shadow roots and frames, which querySelectorAll does not enter.
FIND = """
const find = (selector, root = document) => [...root.querySelectorAll('*')].flatMap(
    element => [...(element.matches(selector) ? [element] : []),
                ...[element.shadowRoot, element.contentDocument].flatMap(
                    inner => inner ? find(selector, inner) : [])]);
const shown = selector => find(selector).filter(element => element.getBoundingClientRect().width > 0);
const texts = selector => shown(selector).map(element => element.textContent.trim());
const withText = (selector, text) => shown(selector).find(element => element.textContent.includes(text));
"""


class Browser:
    """The few WebDriver commands that the tests need."""

    def __init__(self, url):
        self.url = url

    def call(self, route, **body):
        with DIRECT.open(f"{self.url}/{route}", json.dumps(body).encode(), timeout=120) as response:
            return json.load(response)["value"]

    def open(self, url):
        self.call("url", url="about:blank")
        self.call("url", url=url)

    def evaluate(self, expression):
        """The value of a JavaScript expression, which may use the functions of FIND."""
        return self.call("execute/sync", script=f"{FIND} return {expression};", args=[])

    def wait(self, expression):
        return eventually(lambda: self.evaluate(expression), expression)

    def click(self, element, event="click"):
        self.wait(f"({element})?.dispatchEvent(new MouseEvent('{event}', {{bubbles: true}})) !== undefined")

    def screenshot(self):
        with DIRECT.open(f"{self.url}/screenshot", timeout=120) as response:
            return base64.b64decode(json.load(response)["value"])


@contextlib.contextmanager
def chromium(width=1400, height=900):
    driver = shutil.which("chromedriver")
    if not driver:
        pytest.skip("Debian's chromium-driver is not installed")
    flags = [
        "--headless=new",
        f"--window-size={width},{height}",
        "--no-sandbox",  # It does not start as root otherwise.
        "--disable-dev-shm-usage",
        "--enable-unsafe-swiftshader",  # The projector needs WebGL.
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        options = {"goog:chromeOptions": {"args": [*flags, f"--user-data-dir={profile}"]}}
        with server([driver, "--port=0"], r"started successfully on port (\d+)") as url:
            session = Browser(url).call("session", capabilities={"alwaysMatch": options})
            yield Browser(f"{url}/session/{session['sessionId']}")
