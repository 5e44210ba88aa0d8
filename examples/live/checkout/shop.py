"""A checkout that charges a card once for each order. It needs only Python's standard library."""

import json
import os
import sqlite3
import sys
import tempfile
import uuid
from collections.abc import Callable
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import Request, urlopen

DATABASE = os.path.join(tempfile.gettempdir(), f"cairn-checkout-{os.getuid()}.db")


def charge(order: str, idempotency_key: str) -> None:
    request = Request(
        os.environ["PAYMENTS_URL"] + "/v1/charges",
        data=json.dumps({"order": order}).encode(),
        headers={"Idempotency-Key": idempotency_key},
    )
    urlopen(request).close()


def is_paid(db: sqlite3.Connection, order: str) -> bool:
    return db.execute("SELECT 1 FROM paid WHERE id = ?", [order]).fetchone() is not None


def faulty(db: sqlite3.Connection, order: str) -> None:
    """It checks first and it sends a key, and so passes a test that sends the order twice."""
    if not is_paid(db, order):
        charge(order, idempotency_key=str(uuid.uuid4()))
        db.execute("INSERT OR IGNORE INTO paid VALUES (?)", [order])


def mended(db: sqlite3.Connection, order: str) -> None:
    """The key comes from the order, so every attempt sends the same one."""
    if not is_paid(db, order):
        charge(order, idempotency_key=f"charge-{order}")
        db.execute("INSERT OR IGNORE INTO paid VALUES (?)", [order])


ROUTES: dict[str, Callable[[sqlite3.Connection, str], None]] = {
    "/faulty": faulty,
    "/mended": mended,
}


class Shop(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        order = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["order"]
        with closing(sqlite3.connect(DATABASE, isolation_level=None)) as db:
            db.execute("CREATE TABLE IF NOT EXISTS paid (id TEXT PRIMARY KEY)")
            ROUTES[self.path](db, order)
        self.send_response(204)
        self.end_headers()


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Shop).serve_forever()
