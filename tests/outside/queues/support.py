"""What the Python programs share: the variant, a mail client and a web front that enqueues."""

import os
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import Request, urlopen

SOUND = {"faulty": False, "sound": True}[os.environ["VARIANT"]]


def mail(order, key=None):
    headers = {"Idempotency-Key": key} if key else {}
    with urlopen(Request(os.environ["MAIL_URL"] + "/send", order.encode(), headers)) as reply:
        reply.read()


def serve(port, enqueue):
    """Gives each request's body to `enqueue`, and answers 202, or 500 if that raises."""

    class Front(BaseHTTPRequestHandler):
        def do_POST(self):
            order = self.rfile.read(int(self.headers["Content-Length"])).decode()
            status = 202
            try:
                enqueue(order)
            except Exception:
                traceback.print_exc()
                status = 500
            self.send_response(status)
            self.end_headers()

    ThreadingHTTPServer(("127.0.0.1", int(port)), Front).serve_forever()
