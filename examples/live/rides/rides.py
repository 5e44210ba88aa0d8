"""Books a ride in phases. Each commits a recovery point, from which a retry carries on.

`rides.py serve PORT` takes bookings, and `rides.py relay` sends the receipts in the outbox.
"""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import Request, urlopen

import psycopg

TABLES = """
CREATE TABLE IF NOT EXISTS bookings (key text PRIMARY KEY, phase text NOT NULL);
CREATE TABLE IF NOT EXISTS rides (booking text NOT NULL);
CREATE TABLE IF NOT EXISTS outbox (id bigserial PRIMARY KEY, booking text NOT NULL)
"""


def connect() -> psycopg.Connection:
    return psycopg.connect(os.environ["DATABASE_URL"], autocommit=True)


def post(path: str, booking: str, idempotency_key: str) -> None:
    body, headers = json.dumps({"booking": booking}), {"Idempotency-Key": idempotency_key}
    urlopen(Request(os.environ["PROVIDER_URL"] + path, body.encode(), headers)).close()


def advance(db: psycopg.Connection, key: str, before: str, after: str) -> bool:
    """True for the one attempt that moves the booking on."""
    move = "UPDATE bookings SET phase = %s WHERE key = %s AND phase = %s"
    return db.execute(move, [after, key, before]).rowcount == 1


def create_ride(db: psycopg.Connection, key: str) -> None:
    with db.transaction():
        begin = "INSERT INTO bookings VALUES (%s, 'created') ON CONFLICT DO NOTHING"
        if db.execute(begin, [key]).rowcount:
            db.execute("INSERT INTO rides VALUES (%s)", [key])


def faulty(db: psycopg.Connection, key: str) -> None:
    """The receipt is staged after the last recovery point, so a retry never comes back for it."""
    create_ride(db, key)
    post("/charges", key, f"charge-{key}")
    if advance(db, key, "created", "finished"):
        db.execute("INSERT INTO outbox (booking) VALUES (%s)", [key])


def mended(db: psycopg.Connection, key: str) -> None:
    """The receipt is staged in the transaction that finishes the booking."""
    create_ride(db, key)
    post("/charges", key, f"charge-{key}")
    with db.transaction():
        if advance(db, key, "created", "finished"):
            db.execute("INSERT INTO outbox (booking) VALUES (%s)", [key])


def relay(db: psycopg.Connection) -> None:
    for number, booking in db.execute("SELECT id, booking FROM outbox").fetchall():
        post("/receipts", booking, f"receipt-{number}")
        db.execute("DELETE FROM outbox WHERE id = %s", [number])


class Bookings(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        with connect() as db:
            (mended if self.path == "/mended" else faulty)(db, self.headers["Idempotency-Key"])
        self.send_response(204)
        self.end_headers()


if __name__ == "__main__":
    with connect() as setup:
        if sys.argv[1] == "relay":
            relay(setup)
            sys.exit()
        setup.execute(TABLES)
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Bookings).serve_forever()
