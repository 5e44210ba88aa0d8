"""Saves an order and its message in one transaction. `outbox.py relay` publishes the messages."""

import hashlib
import json
import logging
import os
import sys
import time
from pathlib import Path
from urllib.request import Request, urlopen

from flask import Flask, request
from flask.typing import ResponseReturnValue
from psycopg_pool import ConnectionPool

BROKER_URL = os.environ["BROKER_URL"]
SERVICE = "shop"

app = Flask(__name__)
# With autocommit, a statement commits at once unless it is inside `db.transaction()`.
pool = ConnectionPool(os.environ["DATABASE_URL"], kwargs={"autocommit": True}, open=True)


def place_order(order_id: str, item: str) -> bool:
    """True once the order is saved, and False if its id belongs to another order."""
    payload = json.dumps({"type": "order.placed", "order": order_id, "item": item})
    request_hash = hashlib.sha256(item.encode()).hexdigest()

    with pool.connection() as db:
        with db.transaction():
            order = db.execute(
                "INSERT INTO orders VALUES (%s, %s, %s, %s) ON CONFLICT DO NOTHING",
                [SERVICE, order_id, request_hash, item],
            )
            # Only the attempt that made the order announces it.
            if order.rowcount == 1:
                db.execute("INSERT INTO outbox VALUES (%s, %s, %s)", [SERVICE, order_id, payload])
                return True

        [(first_hash,)] = db.execute(
            "SELECT request_hash FROM orders WHERE service = %s AND order_id = %s",
            [SERVICE, order_id],
        )
        return bool(first_hash == request_hash)


def relay_round() -> int:
    """Publishes the rows that remain, and says how many went. Several relays may run at once."""
    sent = 0
    with pool.connection() as db:
        # Rows that keep failing go last, so that they hold up no others.
        waiting = db.execute(
            """SELECT service, message_id, payload FROM outbox
               ORDER BY failures, created_at LIMIT 100"""
        ).fetchall()
        for service, message_id, payload in waiting:
            ids = [service, message_id]
            try:
                publish(f"{service}/{message_id}", payload)
            except Exception:
                logging.exception("could not publish %s", message_id)
                db.execute(
                    """UPDATE outbox SET failures = failures + 1
                       WHERE service = %s AND message_id = %s""",
                    ids,
                )
                continue
            # Only after the broker has confirmed. A crash just here publishes the same id again.
            db.execute("DELETE FROM outbox WHERE service = %s AND message_id = %s", ids)
            sent += 1
    return sent


def publish(message_id: str, payload: str) -> None:
    """Put your broker's client here. It must wait for the confirmation, or raise."""
    headers = {"Content-Type": "application/json", "Idempotency-Key": message_id}
    urlopen(Request(f"{BROKER_URL}/messages", payload.encode(), headers), timeout=30).close()


def relay() -> None:
    while True:
        try:
            if relay_round() > 0:
                continue
        except Exception:
            logging.exception("could not reach the outbox")
        time.sleep(0.1)


@app.post("/orders")
def create_order() -> ResponseReturnValue:
    match request.get_json():
        case {"id": str(order_id), "item": str(item)}:
            if place_order(order_id, item):
                return {"id": order_id}, 201
            return {"error": "This id belongs to another order."}, 422
    return {"error": "Send id and item."}, 400


if __name__ == "__main__":
    with pool.connection() as setup:
        setup.execute(Path(__file__).with_name("schema.sql").read_bytes())
    if sys.argv[1:] == ["relay"]:
        relay()
    else:
        app.run(port=int(os.environ["PORT"]))
