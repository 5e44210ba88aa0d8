"""What the Python handlers share. It imports only the standard library, to start quickly."""

import os
import sys
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import Request, urlopen


def post(url, body, key=None):
    headers = {"Idempotency-Key": key} if key else {}
    urlopen(Request(url, body.encode(), headers)).close()


def charge(body, key=None):
    post(os.environ["PAYMENTS_URL"] + "/charges", body, key)


def serve(handlers):
    """The path names a handler, which gets the body and gives a status. An error answers 500."""

    class Server(BaseHTTPRequestHandler):
        def do_POST(self):
            order = self.rfile.read(int(self.headers["Content-Length"])).decode()
            try:
                status = handlers[self.path[1:]](order) or 200
            except Exception:
                traceback.print_exc()
                status = 500
            self.send_response(status)
            self.end_headers()

    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Server).serve_forever()
