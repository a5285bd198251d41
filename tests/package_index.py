"""A package index on loopback, which can ask for a password, drop downloads and go away."""

import base64
import contextlib
import hashlib
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from packaging.utils import canonicalize_name

from tests.wheels import build_wheel


class Index(ThreadingHTTPServer):
    """Serves the files of `folder`. The next `drops` downloads break off half way.

    `intercept` is shown each request first, and may answer it with a status and headers.
    """

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        folder.mkdir(exist_ok=True)
        self.hashes, self.marks = True, {}  # by a file's name: more attributes for its link
        self.folder, self.drops, self.downloads, self.password = folder, 0, 0, None
        self.keeps_for_seconds, self.parts, self.bytes_sent = None, True, 0
        self.uploaded = {}  # by a file's name: its upload time. With any, pages are JSON.
        self.intercept = lambda request: None
        self.url = f"http://127.0.0.1:{self.server_port}/simple/"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def publish(self, name="demo", version="1.0", source="", files=None, **options):
        members = {f"{name}/__init__.py": source, **(files or {})}
        options.setdefault("tag", "py3-none-any")
        return build_wheel(self.folder, members, name=name, version=version, **options)

    def stop(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        index, name = self.server, unquote(self.path.strip("/").rpartition("/")[2])
        if answer := index.intercept(self):
            return self._reply(answer[0], b"", headers=answer[1])
        expected = base64.b64encode(f"robot:{index.password}".encode()).decode()
        if index.password and self.headers["Authorization"] != f"Basic {expected}":
            return self._reply(401, b"")
        if "/files/" in self.path:
            return self._file((index.folder / name).read_bytes())
        files = [
            (f.name, f"/files/{f.name}{_fragment(f) * index.hashes}")
            for f in sorted(index.folder.iterdir())
            if canonicalize_name(f.name.partition("-")[0]) == name
        ]
        if index.uploaded:
            rows = [{"url": url, "upload-time": index.uploaded.get(file)} for file, url in files]
            kind = {"Content-Type": "application/vnd.pypi.simple.v1+json"}
            return self._reply(200, json.dumps({"files": rows}).encode(), headers=kind)
        links = [f'<a href="{url}" {index.marks.get(file, "")}>' for file, url in files]
        return self._reply(200 if links else 404, f"<!DOCTYPE html>{''.join(links)}".encode())

    def do_HEAD(self):
        self._reply(405, b"")

    def _file(self, whole):
        index = self.server
        first, _, last = self.headers.get("Range", "bytes=0-")[6:].partition("-")
        if last and index.parts:
            span = {"Content-Range": f"bytes {first}-{last}/{len(whole)}"}
            return self._reply(206, whole[int(first) : int(last) + 1], headers=span)
        index.downloads += 1
        dropped, index.drops = index.drops > 0, max(0, index.drops - 1)
        start = int(first) * index.parts
        return self._reply(206 if start else 200, whole[start:], dropped)

    def _reply(self, status, body, dropped=False, headers=None):
        self.server.bytes_sent += len(body)
        self.send_response(status)
        for name, value in {"Content-Type": "text/html", **(headers or {})}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        if seconds := self.server.keeps_for_seconds:
            self.send_header("Cache-Control", f"max-age={seconds}")
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            self.wfile.write(body[: len(body) // 2] if dropped else body)

    def log_message(self, *_):
        pass


def _fragment(path):
    return f"#sha256={hashlib.sha256(path.read_bytes()).hexdigest()}"


def use(url, monkeypatch):
    """Make this pip's only index."""
    monkeypatch.setenv("PIP_CONFIG_FILE", "/dev/null")
    monkeypatch.setenv("PIP_INDEX_URL", url)
    monkeypatch.setenv("PIP_NO_CACHE_DIR", "1")
    for name in ("PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "PIP_NO_INDEX", "PIP_PROXY"):
        monkeypatch.delenv(name, raising=False)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "127.0.0.1")


def cut_network(monkeypatch):
    """Send all traffic to a proxy that is not there: a loopback port that was just closed."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{probe.getsockname()[1]}"
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        for spelling in (name, name.upper()):
            monkeypatch.setenv(spelling, "" if name == "no_proxy" else proxy)
