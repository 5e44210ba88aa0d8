"""A Celery task that mails a receipt, and a small web front that queues it."""

import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.request import Request, urlopen

from celery import Celery
from redis import Redis

app = Celery("receipts", broker=os.environ["REDIS_URL"])
# A job is acknowledged only after it has run. So a crash does not lose it, but it may run twice.
app.conf.task_acks_late = True
cache = Redis.from_url(os.environ["REDIS_URL"])

RETRY_SOON = {"countdown": 0.2}


def send_mail(order: str, headers: dict[str, str]) -> None:
    urlopen(Request(os.environ["MAIL_URL"] + "/send", order.encode(), headers)).close()


@app.task(name="faulty", autoretry_for=(Exception,), max_retries=None, retry_kwargs=RETRY_SOON)
def faulty(order: str) -> None:
    """Two workers can both find no marker. One worker can crash after the mail, and leave none."""
    if not cache.exists(f"mailed:{order}"):
        send_mail(order, {})
        cache.set(f"mailed:{order}", 1)


@app.task(name="mended", autoretry_for=(Exception,), max_retries=None, retry_kwargs=RETRY_SOON)
def mended(order: str) -> None:
    """Every run sends the same key, so the mail service drops the repeats."""
    send_mail(order, {"Idempotency-Key": f"receipt-{order}"})


class Front(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        order = self.rfile.read(int(self.headers["Content-Length"])).decode()
        task = mended if self.path == "/mended" else faulty
        task.delay(order)
        self.send_response(202)
        self.end_headers()


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", int(sys.argv[1])), Front).serve_forever()
