"""Enough of a Kubernetes API server, on loopback, for spark-submit to start a driver and watch it end."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        made = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        made["metadata"] |= {"uid": "1", "resourceVersion": "1", "namespace": "default"}
        self.server.objects[made["kind"]] = made
        self.answer(made)

    do_PUT = do_PATCH = do_POST

    def do_GET(self):
        """The driver has ended by the time that anybody asks."""
        pod = self.server.objects["Pod"] | {"status": {"phase": self.server.phase, "containerStatuses": []}}
        if "watch=true" in self.path:  # a plain answer makes the client give up WebSockets
            self.answer({"type": "MODIFIED", "object": pod})
        else:
            self.answer(pod)

    def answer(self, content):
        body = json.dumps(content).encode() + b"\n"
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def api_server(phase):
    """Its `objects` holds what spark-submit created, by kind."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.phase = phase
        server.objects = {}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
