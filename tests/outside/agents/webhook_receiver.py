"""Verifies webhooks with the reference library, and fails about half of those that pass.

It prints its address, and then a line of JSON for each request.
"""

import json
import random
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

from standardwebhooks import Webhook, WebhookVerificationError

webhook = Webhook(sys.argv[1])
chance = random.Random(17)
HANG_UP = 0


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        length = int(self.headers["content-length"])
        body = self.rfile.read(length)
        if len(body) < length:
            return  # The sender was killed on the way.
        try:
            alert = webhook.verify(body, dict(self.headers))
        except WebhookVerificationError:
            heard = {"verified": False, "answer": 401}
        else:
            heard = {
                "verified": True,
                "id": self.headers["webhook-id"],
                "index": alert["data"]["entry"]["index"],
                "answer": chance.choice([200, 200, 200, 200, 400, 500, 503, HANG_UP]),
            }
        print(json.dumps(heard), flush=True)
        # So that some kills fall between a request and its answer.
        time.sleep(chance.uniform(0, 0.04))
        if heard["answer"] != HANG_UP:
            self.send_response(heard["answer"])
            self.send_header("content-length", "0")
            self.end_headers()

    def log_message(self, *_):
        pass


server = HTTPServer(("127.0.0.1", 0), Receiver)
print(f"http://127.0.0.1:{server.server_port}/", flush=True)
server.serve_forever()
