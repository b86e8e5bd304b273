"""A hub on loopback that speaks enough of Hugging Face's, ModelScope's and OpenMind's protocols for their clients."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

TOKEN = "hf_let_me_in"
_REPO = r"(?P<repo>[^/]+/[^/]+)"
_ROUTES = {
    "hf_list": rf"/api/models/{_REPO}/tree/(?P<revision>[^/]+)(/(?P<folder>.+))?",
    "hf_info": rf"/api/models/{_REPO}(/revision/(?P<revision>[^/]+))?",
    "hf_file": rf"/{_REPO}/resolve/(?P<revision>[^/]+)/(?P<file>.+)",
    "ms_list": rf"/api/v1/models/{_REPO}/repo/files",
    "ms_file": rf"/api/v1/models/{_REPO}/repo",
    "om_list": rf"/api/v1/file/{_REPO}",
}


def files_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def _digest(content):
    return hashlib.sha256(content).hexdigest()


def _commit(files):
    return _digest(b"".join(files.values()))[:40]


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        #: Name, then revision, then each file's bytes.
        self.repos = {}
        self.gated = set()
        self.lists_files = True
        self.down = False
        self.requests = 0
        self.sent = []
        self.bytes_sent = 0
        #: The name of a file that is listed and cannot be fetched.
        self.broken = None
        #: While this is clear, a file of weights stops halfway.
        self.flowing = threading.Event()
        self.flowing.set()

    def handle_error(self, *_):
        pass  # a client went away


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, address = self.server, urlsplit(self.path)
        hub.requests += 1
        if hub.down:
            return self.refuse(503, "Down")
        query = dict(parse_qsl(address.query))
        matches = ((name, re.fullmatch(route, unquote(address.path))) for name, route in _ROUTES.items())
        route, match = next(((name, match.groupdict()) for name, match in matches if match), (None, {}))
        if match.get("repo") not in hub.repos:
            return self.refuse(404, "RepoNotFound")
        versions = hub.repos[match["repo"]]
        versions = {**versions, **{_commit(files): files for files in versions.values()}}
        files = versions.get(match.get("revision") or query.get("Revision") or query.get("ref") or "main")
        if files is None:
            return self.refuse(404, "RevisionNotFound")
        name = match.get("file") or query.get("FilePath")
        if name and match["repo"] in hub.gated and TOKEN not in str(self.headers):
            return self.refuse(403, "GatedRepo")
        if (name and name not in files) or match.get("folder") or (route == "hf_list" and not hub.lists_files):
            return self.refuse(404, "EntryNotFound", {"X-Repo-Commit": _commit(files)})
        if route.endswith("_file"):
            return self.send_file(name, files)
        return self.reply(json.dumps(self.describe(route, match["repo"], files)).encode())

    do_HEAD = do_GET

    def describe(self, route, repo, files):
        facts = [(path, len(content), _digest(content)) for path, content in files.items()]
        match route:
            case "hf_list":
                return [{"type": "file", "path": p, "size": size, "oid": oid} for p, size, oid in facts]
            case "hf_info":
                return {"id": repo, "sha": _commit(files), "siblings": [{"rfilename": path} for path in files]}
            case "ms_list":
                return {"Code": 200, "Data": {"Files": [{"Path": p, "Size": n, "Sha256": oid} for p, n, oid in facts]}}
        return {"data": {"tree": [{"type": "file", "path": p, "size": n, "is_lfs": 0} for p, n, _ in facts]}}

    def send_file(self, name, files):
        if name == self.server.broken:
            return self.refuse(410, "Gone")
        content = files[name]
        headers = {"X-Repo-Commit": _commit(files), "ETag": f'"{_digest(content)}"'}
        span = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if span:
            first, last = int(span[1]), min(int(span[2]), len(content) - 1)
            headers["Content-Range"] = f"bytes {first}-{last}/{len(content)}"
            content = content[first : last + 1]
        self.start(206 if span else 200, len(content), headers)
        if self.command == "GET":
            self.server.sent.append(name)
            self.server.bytes_sent += len(content)
            self.wfile.write(content[: len(content) // 2])
            if name.endswith(".safetensors"):
                self.server.flowing.wait(60)
            self.wfile.write(content[len(content) // 2 :])
        return None

    def refuse(self, status, code, headers=None):
        self.reply(json.dumps({"error": code}).encode(), status, {"X-Error-Code": code, **(headers or {})})

    def reply(self, content, status=200, headers=None):
        self.start(status, len(content), {"Content-Type": "application/json", **(headers or {})})
        if self.command == "GET":
            self.wfile.write(content)

    def start(self, status, length, headers):
        self.send_response(status)
        for key, value in {"Content-Length": str(length), **headers}.items():
            self.send_header(key, value)
        self.end_headers()

    def log_message(self, *_):
        pass
