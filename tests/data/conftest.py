import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from data.meta_dataset import forms

from benchmark.data import download
from benchmark.data.download import Download


@pytest.fixture(autouse=True)
def _only_loopback(monkeypatch):
    fetch = Download._fetch

    def guarded(self, partial):
        assert self.url.startswith("http://127.0.0.1:"), f"A test would fetch {self.url}"
        fetch(self, partial)

    monkeypatch.setattr(Download, "_fetch", guarded)
    monkeypatch.setattr(download, "_PAUSES", (0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def listen():
    """Starts a loopback server, and gives its address."""
    servers = []

    def start(handler):
        servers.append(server := HTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def serve(tmp_path, listen):
    """Publishes a file, and gives its `Download`."""
    site = listen(partial(SimpleHTTPRequestHandler, directory=tmp_path / "site"))

    def publish(name, content, unpacks_to="", inner=""):
        forms.write(tmp_path / "site" / name, content)
        return Download(f"{site}/{name}?download=1", f"sha256:{hashlib.sha256(content).hexdigest()}", unpacks_to, inner)

    return publish
