import http.server
import threading

import pytest

from histobench_datasets import downloads


class Faltering(http.server.BaseHTTPRequestHandler):
    """Serves `files`. Each request first takes the next of `faults`: a status, "cut", "cut silently" or "no range"."""

    def do_GET(self):
        server, body = self.server, self.server.files.get(self.path)
        server.asked.append((self.path, self.headers["Range"]))
        fault = server.faults.pop(0) if server.faults else None
        if "python-requests" in self.headers["User-Agent"]:  # as Zenodo does
            return self.send_error(403)
        if body is None or isinstance(fault, int):
            return self.send_error(fault or 404)
        start = int(self.headers["Range"][6:-1]) if self.headers["Range"] and fault != "no range" else 0
        self.send_response(206 if start else 200)
        if fault != "cut silently":
            self.send_header("Content-Length", len(body) - start)
        self.end_headers()
        return self.wfile.write(body[start : (start + len(body)) // 2 if fault in ("cut", "cut silently") else None])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("HISTOBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(downloads, "FIRST_PAUSE_S", 0)
    running = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Faltering)
    running.files, running.faults, running.asked, running.url = {}, [], [], f"http://127.0.0.1:{running.server_port}"
    threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
    yield running
    running.shutdown()
    running.server_close()
