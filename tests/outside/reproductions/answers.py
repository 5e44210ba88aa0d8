"""Checks the answers that a design's page promises and that a live trial does not ask for.

    python3 answers.py FOLDER

FOLDER is named after the design, and holds what `cairn get --into` wrote.
"""

import contextlib
import hmac
import json
import os
import random
import socket
import subprocess
import sys
import threading
import time
import tomllib
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import psycopg


class Provider(BaseHTTPRequestHandler):
    status, body, calls, during_call = 200, '{"id": "first"}', 0, None

    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        Provider.calls += 1
        if Provider.during_call:
            Provider.during_call()
        self.send_response(Provider.status)
        self.end_headers()
        self.wfile.write(Provider.body.encode())

    do_GET = do_POST


def post(path, body, headers=None):
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    headers = {"Content-Type": "application/json", **(headers or {})}
    connection.request("POST", path, json.dumps(body), headers)
    response = connection.getresponse()
    return response.status, response.read()


def count(rows):
    return db.execute(f"SELECT count(*) FROM {rows}").fetchone()[0]


def inbox():
    for cents in [1, 1, 2, 2]:
        assert post("/messages", {"id": "m", "account": "a", "cents": cents})[0] == 204
    assert (count("credits"), count("dead_letters")) == (1, 1)


def idempotency_keys():
    def order(item, account="a", key="k"):
        return post("/orders", {"item": item}, {"X-Account": account, "Idempotency-Key": key})

    first = order("tea")
    assert (first[0], order("tea")) == (201, first)
    assert (order("milk")[0], order("tea", key="")[0]) == (422, 400)
    assert order("tea", account="b")[0] == 201
    assert count("orders") == 2


def forwarded_key():
    def pay(payment, cents=1):
        asked = {"id": payment, "card": "c", "cents": cents, "currency": "eur"}
        status, body = post("/payments", asked)
        return status if status == 500 else (status, json.loads(body)["state"])

    committed = []
    Provider.during_call = lambda: committed.append(count("payments"))
    assert [pay("a"), pay("a"), pay("a", 2)] == [(200, "paid"), (200, "paid"), (422, "refused")]
    assert committed == [1]
    Provider.status = 402
    assert [pay("b"), pay("b")] == [(402, "declined")] * 2
    Provider.status = 409
    assert [pay("c"), pay("c", 2)] == [500, (422, "refused")]
    db.execute("UPDATE payments SET started_at = now() - interval '23 hours'")
    assert [pay("c"), pay("a")] == [(422, "unknown"), (200, "paid")]
    assert Provider.calls == 3


def mail():
    def send():
        return post("/jobs/mail", {"mailing": "m", "recipient": "r"})[0]

    db.execute("INSERT INTO letters VALUES ('m', 'r', 'r@example.com', 'Hello', 'Hello')")
    Provider.status = 503
    assert [send(), send(), Provider.calls] == [500, 503, 1]
    Provider.status = 200
    db.execute("UPDATE deliveries SET claimed_until = now()")
    assert [send(), send(), Provider.calls] == [204, 204, 2]


def outbox():
    statuses = [post("/orders", {"id": "o", "item": item})[0] for item in ["tea", "tea", "milk"]]
    assert (statuses, count("outbox")) == ([201, 201, 422], 1)
    db.execute("DELETE FROM outbox")


def stripe_webhook():
    def event(kind, secret=None):
        body = {"id": kind, "object": "event", "type": kind, "data": {"object": {"id": "cs"}}}
        now, secret = int(time.time()), secret or env["STRIPE_WEBHOOK_SECRET"]
        mac = hmac.new(secret.encode(), f"{now}.{json.dumps(body)}".encode(), "sha256").hexdigest()
        return post("/webhook", body, {"Stripe-Signature": f"t={now},v1={mac}"})[0]

    assert event("checkout.session.completed", "forged") == 400
    assert (event("invoice.paid"), Provider.calls) == (200, 0)
    Provider.body = '{"payment_status": "unpaid"}'
    assert (event("checkout.session.completed"), count("orders")) == (200, 0)
    # This one reply serves as the session and as its list of items.
    paid = {"payment_status": "paid", "customer_details": None}
    Provider.body = json.dumps({**paid, "object": "list", "data": [], "has_more": False})
    assert (event("checkout.session.async_payment_succeeded"), count("orders")) == (200, 1)
    page = HTTPConnection("127.0.0.1", port, timeout=60)
    page.request("GET", "/success?session_id=cs")
    assert (page.getresponse().read(), count("receipts_to_send")) == (THANKS, 1)


THANKS = b"Thank you for your order."
folder = Path(sys.argv[1])
worker = tomllib.loads((folder / "plan.toml").read_text())["worker"]
provider = HTTPServer(("127.0.0.1", 0), Provider)
threading.Thread(target=provider.serve_forever, daemon=True).start()
# Below the ports that the system hands out, one of which could be taken before the handler listens.
for port in random.sample(range(10_000, 32_000), 100):
    with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
        break

provider_url = f"http://127.0.0.1:{provider.server_port}"
env = {name: provider_url if ".url}}" in value else value for name, value in worker["env"].items()}
env |= {"PORT": str(port), "DATABASE_URL": os.environ["DATABASE_URL"]}
db = psycopg.connect(env["DATABASE_URL"], autocommit=True, options=env["PGOPTIONS"])
program = subprocess.Popen(worker["run"].split(), cwd=folder, env=os.environ | env)
try:
    while True:
        assert program.poll() is None, "the handler did not start"
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                break
        time.sleep(0.05)
    globals()[folder.name.replace("-", "_")]()
finally:
    program.kill()
