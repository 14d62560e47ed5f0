"""A loopback server that speaks as much of the Hub's protocol as its client uses."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

COMMIT = "c0ffee" + "0" * 34


def files_in(folder, prefix=""):
    return {prefix + file.name: file.read_bytes() for file in folder.iterdir() if file.is_file()}


class FakeHub(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories = {}
        self.gated = set()
        self.announced = COMMIT
        """The commit that it says a branch is at. A mirror that lags does not hold that one."""
        self.requests = []
        self.downloads = []
        self.agents = set()
        self.offers_xet = False
        """Whether files come with the headers that send a client to Xet, whose requests are then refused."""
        self.authorizations = set()
        self.stall_on = None
        """A file whose download stops half way, until `resume` is set."""
        self.stalled, self.resume = threading.Event(), threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.resume.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients are interrupted and killed on purpose."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        hub.requests.append(path)
        hub.agents.add(self.headers["User-Agent"])
        hub.authorizations.add(self.headers["Authorization"])
        name, verb, revision, file = re.fullmatch(r"(?:/api/models)?/([^/]+/[^/]+)/(\w+)/([^/]+)/?(.*)", path).groups()
        files = hub.repositories.get(name)
        if files is None:
            self.reply(404, error="RepoNotFound")
        elif revision not in ("main", "v1", COMMIT):
            self.reply(404, error="RevisionNotFound")
        elif verb == "revision":
            self.reply(200, json.dumps({"id": name, "sha": hub.announced}).encode())
        elif verb == "tree":
            tree = [{"type": "file", "path": path, "size": len(data), "oid": "0"} for path, data in files.items()]
            self.reply(200, json.dumps(tree).encode())
        elif name in hub.gated:
            self.reply(403, error="GatedRepo")
        else:
            if self.command == "GET":
                hub.downloads.append(file)
            self.reply(200, files[file], stall=file == hub.stall_on)

    do_HEAD = do_GET

    def reply(self, status, body=b"", error=None, stall=False):
        self.send_response(status)
        headers = {"Content-Length": len(body), "ETag": f'"{hashlib.sha256(body).hexdigest()}"'}
        for name, value in {**headers, "X-Repo-Commit": COMMIT, "X-Error-Code": error or ""}.items():
            self.send_header(name, str(value))
        if self.server.offers_xet:
            self.send_header("X-Xet-Hash", hashlib.sha256(body).hexdigest())
            self.send_header("X-Xet-Refresh-Route", f"{self.server.url}/api/models/xet/none/token/main")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: len(body) // 2])
            if stall:
                self.server.stalled.set()
                self.server.resume.wait(60)
            self.wfile.write(body[len(body) // 2 :])

    def log_message(self, *args):
        pass
