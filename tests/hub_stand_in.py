"""As much of the Hugging Face Hub as its real client needs, on loopback."""

import base64
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.private, self.commits, self.requests = {}, {}, []
        self.fault = None  # "cut" or "wrong bytes", for the weights files
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def commit(self, repository, files):
        history = self.commits.setdefault(repository, {})
        name = hashlib.sha1(repr((repository, len(history))).encode()).hexdigest()
        history[name] = (self.files(repository) if history else {}) | files
        return name

    def files(self, repository):
        return list(self.commits[repository].values())[-1]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, body, status=200, cut=False, **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for key, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(key.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[:0] if cut else body)

    def missing(self, code):
        self.reply({"error": code}, 404, X_Error_Code=code)

    def do_GET(self):
        hub, path = self.server, urlsplit(self.path).path
        hub.requests.append((path, self.headers["User-Agent"]))
        if info := re.fullmatch("/api/models/([^/]+/[^/]+)", path):
            return self.reply({"id": info[1], "private": hub.private[info[1]]})
        file = re.fullmatch("/([^/]+/[^/]+)/resolve/([^/]+)/(.+)", path)
        if not file or file[1] not in hub.commits:
            return self.missing("RepoNotFound")
        history = hub.commits[file[1]]
        commit = list(history)[-1] if file[2] == "main" else file[2]
        if commit not in history:
            return self.missing("RevisionNotFound")
        if file[3] not in history[commit]:
            return self.missing("EntryNotFound")
        content, fault = history[commit][file[3]], hub.fault if path.endswith(".safetensors") else None
        tag = f'"{hashlib.sha1(content).hexdigest()}"'
        content = content[:-1] + b"?" if fault == "wrong bytes" else content
        return self.reply(content, cut=fault == "cut", ETag=tag, X_Repo_Commit=commit)

    do_HEAD = do_GET

    def do_POST(self):
        hub, path = self.server, urlsplit(self.path).path
        hub.requests.append((path, self.headers["User-Agent"]))
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if path == "/api/repos/create":
            asked = json.loads(body)
            repository = f"{asked['organization']}/{asked['name']}"
            hub.private.setdefault(repository, asked.get("private") or asked.get("visibility") == "private")
            return self.reply({"url": f"{hub.url}/{repository}"})
        if "/preupload/" in path:
            files = json.loads(body)["files"]
            return self.reply(
                {"files": [f | {"uploadMode": "regular", "shouldIgnore": False} for f in files]}
            )
        if target := re.fullmatch("/api/models/(.+)/commit/main", path):
            values = [row["value"] for row in map(json.loads, body.splitlines()) if row["key"] == "file"]
            commit = hub.commit(target[1], {v["path"]: base64.b64decode(v["content"]) for v in values})
            return self.reply({"commitUrl": f"{hub.url}/{target[1]}/commit/{commit}", "commitOid": commit})
        return self.reply({}) if path == "/api/validate-yaml" else self.missing("RepoNotFound")
