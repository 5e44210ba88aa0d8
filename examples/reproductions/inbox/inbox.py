"""Credits an account once for each message, however often the queue pushes it."""

import hashlib
import json
import os
from pathlib import Path

from flask import Flask, request
from flask.typing import ResponseReturnValue
from psycopg_pool import ConnectionPool

CONSUMER = "credits"

app = Flask(__name__)
# With autocommit, a statement commits at once unless it is inside `db.transaction()`.
pool = ConnectionPool(os.environ["DATABASE_URL"], kwargs={"autocommit": True}, open=True)


def handle(message_id: str, account: str, cents: int) -> None:
    """Acknowledge the message if this returns. If it raises, leave the message to come again."""
    # Only what the work uses: a delivery's time or count would make every repeat differ.
    payload = json.dumps({"account": account, "cents": cents})
    payload_hash = hashlib.sha256(payload.encode()).hexdigest()

    with pool.connection() as db:
        with db.transaction():
            # A second copy waits here until the first has committed or rolled back.
            gate = db.execute(
                "INSERT INTO inbox VALUES (%s, %s, %s) ON CONFLICT DO NOTHING",
                [CONSUMER, message_id, payload_hash],
            )
            if gate.rowcount == 1:
                db.execute("INSERT INTO credits VALUES (%s, %s)", [account, cents])
                return

        first = db.execute(
            "SELECT payload_hash FROM inbox WHERE consumer = %s AND message_id = %s",
            [CONSUMER, message_id],
        ).fetchone()
        if first is None:
            raise LookupError(f"{message_id} has just been purged")
        if first[0] != payload_hash:
            # One id for two messages. No retry can mend that, so keep it for a person.
            db.execute(
                "INSERT INTO dead_letters VALUES (%s, %s, %s) ON CONFLICT DO NOTHING",
                [CONSUMER, message_id, payload],
            )


# Let only your queue reach this route. A 2xx acknowledges, and an exception is a 500.
@app.post("/messages")
def receive() -> ResponseReturnValue:
    match request.get_json():
        case {"id": str(message_id), "account": str(account), "cents": int(cents)}:
            handle(message_id, account, cents)
            return "", 204
    return {"error": "Send id, account and cents."}, 400


if __name__ == "__main__":
    with pool.connection() as setup:
        setup.execute(Path(__file__).with_name("schema.sql").read_bytes())
    app.run(port=int(os.environ["PORT"]))
