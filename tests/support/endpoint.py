"""An OpenAI-style server on loopback whose replies a test scripts."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def scripted_endpoint(reply, models=("scripted",)):
    """Yield the base URL and the requests so far. `reply` turns a request into words, a message or an error status."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send(200, {"object": "list", "data": [{"id": name} for name in models]})

        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append({**request, "authorization": self.headers["Authorization"]})
            answer = reply(request)
            if isinstance(answer, int):
                return self.send(answer, {"error": {"message": f"No, {self.headers['Authorization']}"}})
            message = {"role": "assistant", **({"content": answer} if isinstance(answer, str) else answer)}
            ending = message.pop("finish_reason", "stop")
            self.send(200, {"choices": [{"index": 0, "message": message, "finish_reason": ending}]})

        def send(self, status, body):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", requests
        finally:
            server.shutdown()
