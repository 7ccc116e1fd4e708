"""Servers on loopback that stand in for receivers."""

import socketserver
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

from tests.detector.incidents.flows import found, scan


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        """Each of the server's `answers` is a status, or a status, a body and headers."""
        self.server.got.append((self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
        answer = self.server.answers.pop(0) if self.server.answers else 204
        status, body, headers = (*answer, {})[:3] if isinstance(answer, tuple) else (answer, "", {})
        self.send_response(status)
        for name, value in ({"Location": "/elsewhere"} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())


class Framed(socketserver.StreamRequestHandler):
    def handle(self):
        rest = self.rfile.read()
        while rest:
            length, _, rest = rest.partition(b" ")
            self.server.got.append(rest[: int(length)])
            rest = rest[int(length) :]


class Datagram(socketserver.BaseRequestHandler):
    def handle(self):
        self.server.got.append(self.request[0])


@contextmanager
def receiving(scheme, certificate=None, port=0, answers=()):
    handler = {"udp": Datagram, "tcp": Framed, "tls": Framed}.get(scheme, Hook)
    with (socketserver.UDPServer if scheme == "udp" else socketserver.TCPServer)(
        ("127.0.0.1", port), handler
    ) as server:
        if scheme in ("tls", "https"):
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.got, server.answers, server.port = [], list(answers), server.server_address[1]
        server.url = f"{scheme}://127.0.0.1:{server.port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


def open_incidents(site, *numbers, **fields):
    for number in numbers:
        site.feed(found(scan(20, f"203.0.113.{number}", uid="é\n<1>"), **fields))


def drain(delivery, now=0):
    while delivery.step(now):
        pass
