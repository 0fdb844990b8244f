"""A channel's server on loopback, which can ask for a login and misbehave."""

import base64
import ssl
import threading
from collections import Counter
from contextlib import suppress
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

PASSWORD, TOKEN = "hunter2", "tk-0a1b2c3d4e"


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.admitted() and not self.misbehaved():
            super().do_GET()

    def do_HEAD(self):
        if self.admitted():
            super().do_HEAD()

    def admitted(self):
        site, path = self.server, urlsplit(self.path).path  # as a proxy, it is sent whole URLs
        self.path = path.replace(f"/t/{TOKEN}/", "/")
        site.asked[self.path] += 1
        basic = "Basic " + base64.b64encode(f"ci:{site.password}".encode()).decode()
        given = {
            None: True,
            "basic": self.headers["Authorization"] == basic,
            "bearer": self.headers["Authorization"] == f"Bearer {TOKEN}",
            "token": path != self.path,
        }
        if not given[site.login]:
            self.send_error(401)
        return given[site.login]

    def misbehaved(self):
        site = self.server
        if not (site.fault and self.path.endswith(site.faulty) and site.times):
            return False
        site.times -= 1
        if site.fault == "busy":
            self.send_error(503)
            return True
        with open(self.translate_path(self.path), "rb") as file:
            data = file.read()
        if site.fault != "silent":
            self.send_response(200)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
        with suppress(OSError):
            if site.fault == "slow":
                for at in range(0, len(data), step := len(data) // 12 + 1):
                    self.wfile.write(data[at : at + step])
                    site.closing.wait(0.25)
            elif site.fault != "silent":
                self.wfile.write(bytes(len(data)) if site.fault == "garbled" else data[:20])
        if site.fault in ("stall", "silent"):
            site.closing.wait()
        return True

    def log_message(self, *_):
        pass


class Site(ThreadingHTTPServer):
    """`fault` befalls the next `times` requests for a path that ends in `faulty`."""

    login, password, fault, faulty, times = None, PASSWORD, None, ".conda", 1

    def __init__(self, folder, certificate=None):
        super().__init__(("127.0.0.1", 0), lambda *given: Handler(*given, directory=folder))
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.asked, self.closing = Counter(), threading.Event()
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http{'s' * bool(certificate)}://{self.host}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, *_):
        """A client may hang up."""

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


@pytest.fixture
def serve():
    sites = []
    yield lambda *given: sites.append(Site(*given)) or sites[-1]
    for site in sites:
        site.close()
