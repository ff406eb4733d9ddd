"""A stand-in for the Hugging Face Hub on this machine, with the faults that a real one can have."""

import hashlib
import json
import ssl
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote, urlsplit

NAME = "owner/name"


@dataclass(frozen=True)
class Request:
    file: str | None  # None for the list of files.
    authorization: str | None
    first_byte: int


def is_large(name: str) -> bool:
    return name.endswith((".safetensors", ".gguf", ".pth", ".bin"))


def hash_of(name: str, contents: bytes) -> str:
    if is_large(name):
        return hashlib.sha256(contents).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(contents) + contents).hexdigest()


class Hub(ThreadingHTTPServer):
    def __init__(self, files: dict[str, bytes], tls: ssl.SSLContext | None = None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.files = files
        self.commit = "a" * 40
        self.requests: list[Request] = []
        self.token: str | None = None  # That files need.
        self.storage: str | None = None  # Where requests for large files are redirected to.
        self.listing: bytes | None = None  # In place of the true one.
        self.false_hash: str | None = None
        self.served: dict[str, bytes] = {}  # In place of what the headers describe.
        self.takes_ranges = True
        self.cuts: list[int] = []  # After how many bytes each of the next large replies breaks off.
        self.may_reply = threading.Event()  # For large files.
        self.may_reply.set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self) -> None:
        self.may_reply.set()
        self.shutdown()
        self.server_close()

    def fetched(self) -> list[str]:
        """The files that were asked for since the last call."""
        requests, self.requests = self.requests, []
        return sorted(request.file for request in requests if request.file)

    def tag(self, file: str) -> str:
        return f'"{self.false_hash or hash_of(file, self.files[file])}"'


class Handler(BaseHTTPRequestHandler):
    server: Hub

    def log_message(self, *_: Any) -> None:
        pass

    def reply(self, status: int, body: bytes = b"", headers: dict[str, str] | None = None) -> None:
        self.send_response(status)
        for name, value in ({"Content-Length": str(len(body))} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_GET(self) -> None:
        hub, path = self.server, urlsplit(self.path).path
        file = unquote(path).split("/", 5)[5] if path.startswith(f"/{NAME}/resolve/") else None
        first = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").removesuffix("-"))
        moves = file is not None and not is_large(file) and "?" not in self.path  # As the Hub's small files do.
        if self.command == "GET" and not moves:
            hub.requests.append(Request(file, self.headers["Authorization"], first))
        if path == f"/api/models/{NAME}/revision/main":
            listing = {"sha": hub.commit, "siblings": [{"rfilename": name} for name in hub.files]}
            self.reply(200, hub.listing or json.dumps(listing).encode())
        elif file is None or file not in hub.files:
            self.reply(404, b"Not found")
        elif hub.token and self.headers["Authorization"] != f"Bearer {hub.token}":
            self.reply(401, b"Gated")
        elif hub.storage is not None and is_large(file):
            link = {"X-Linked-ETag": hub.tag(file), "X-Linked-Size": str(len(hub.files[file]))}
            self.reply(302, b"Found", {"Location": hub.storage + path} | link)
        elif moves:
            self.reply(307, b"Moved", {"Location": f"{path}?cached", "X-Linked-ETag": hub.tag(file)})
        else:
            self.send_file(file, first if hub.takes_ranges else 0)

    def do_HEAD(self) -> None:
        self.do_GET()

    def send_file(self, file: str, first: int) -> None:
        hub = self.server
        contents = (hub.files | hub.served if self.command == "GET" else hub.files)[file]
        body = contents[first:]
        headers = {
            "ETag": f"W/{hub.tag(file)}",
            "X-Repo-Commit": hub.commit,
            "Content-Length": str(len(body)),
        }
        if first:
            headers["Content-Range"] = f"bytes {first}-{len(contents) - 1}/{len(contents)}"
        if is_large(file) and self.command == "GET":
            hub.may_reply.wait()
            body = body[: hub.cuts.pop(0)] if hub.cuts else body
        self.reply(206 if first else 200, body, headers)
