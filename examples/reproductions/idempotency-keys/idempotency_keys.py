"""An API whose callers can retry: a repeated Idempotency-Key gets the first response."""

import hashlib
import json
import os
import uuid
from collections.abc import Callable
from pathlib import Path

from flask import Flask, Response, request
from psycopg import Connection
from psycopg_pool import ConnectionPool

app = Flask(__name__)
# With autocommit, a statement commits at once unless it is inside `db.transaction()`.
pool = ConnectionPool(os.environ["DATABASE_URL"], kwargs={"autocommit": True}, open=True)


def reply(status: int, **body: str) -> Response:
    return Response(json.dumps(body), status, mimetype="application/json")


def once(account: str, work: Callable[[Connection], Response]) -> Response:
    """Runs `work` once for this request's key. It may change only the database that it is given."""
    key = request.headers.get("Idempotency-Key", "")
    if not 0 < len(key) <= 255:
        return reply(400, error="Send an Idempotency-Key of at most 255 characters.")
    asked = f"{request.method} {request.full_path}\n".encode() + request.get_data()
    request_hash = hashlib.sha256(asked).hexdigest()

    with pool.connection() as db:
        with db.transaction():
            # A second copy waits here until the first has committed or rolled back.
            gate = db.execute(
                "INSERT INTO idempotency_keys VALUES (%s, %s, %s) ON CONFLICT DO NOTHING",
                [account, key, request_hash],
            )
            if gate.rowcount == 1:
                response = work(db)
                db.execute(
                    """UPDATE idempotency_keys SET status = %s, response = %s
                       WHERE account = %s AND request_key = %s""",
                    [response.status_code, response.get_data(as_text=True), account, key],
                )
                return response

        first = db.execute(
            """SELECT request_hash, status, response FROM idempotency_keys
               WHERE account = %s AND request_key = %s""",
            [account, key],
        ).fetchone()

    if first is None:
        return reply(503, error="The key has just expired. Try again.")
    first_hash, status, body = first
    if first_hash != request_hash:
        return reply(422, error="This Idempotency-Key was used for another request.")
    return Response(body, status, mimetype="application/json")


@app.post("/orders")
def create_order() -> Response:
    # This header stands for your login. Never let a caller choose its account.
    account = request.headers["X-Account"]
    match request.get_json():
        case {"item": str(item)}:
            return once(account, lambda db: insert_order(db, account, item))
    return reply(400, error="Send an item.")


def insert_order(db: Connection, account: str, item: str) -> Response:
    order_id = str(uuid.uuid4())
    db.execute("INSERT INTO orders VALUES (%s, %s, %s)", [order_id, account, item])
    return reply(201, id=order_id)


if __name__ == "__main__":
    with pool.connection() as setup:
        setup.execute(Path(__file__).with_name("schema.sql").read_bytes())
    app.run(port=int(os.environ["PORT"]))
