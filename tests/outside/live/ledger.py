"""A real HTTP service that takes charges: `python3 ledger.py PORT`.

POST /honours-key/charges   a repeated Idempotency-Key gets its first id again
POST /ignores-key/charges   every request is a new charge, with a new id
POST /says-nothing/charges  every request is a new charge, and the reply is {}
"""

import json
import sys
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

first_replies = {}


class Ledger(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"] or 0))
        reply, key = {"id": f"ch_{uuid.uuid4().hex}"}, self.headers["Idempotency-Key"]
        match self.path:
            case "/honours-key/charges" if key:
                reply = first_replies.setdefault(key, reply)
            case "/honours-key/charges" | "/ignores-key/charges":
                pass
            case "/says-nothing/charges":
                reply = {}
            case _:
                return self.send_error(404)
        body = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Ledger).serve_forever()
