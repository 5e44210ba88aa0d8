"""Charges a card once for each payment, by sending the provider the same key with every attempt."""

import hashlib
import json
import os
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from flask import Flask, request
from flask.typing import ResponseReturnValue
from psycopg_pool import ConnectionPool

MERCHANT = os.environ["MERCHANT"]
PROVIDER_URL = os.environ["PROVIDER_URL"]

app = Flask(__name__)
# With autocommit, a statement commits at once unless it is inside `db.transaction()`.
pool = ConnectionPool(os.environ["DATABASE_URL"], kwargs={"autocommit": True}, open=True)


def pay(payment_id: str, card: str, cents: int, currency: str) -> dict[str, str]:
    """Every answer is final. If this raises, call it again with the same payment."""
    charge = json.dumps({"source": card, "amount": cents, "currency": currency}).encode()
    request_hash = hashlib.sha256(charge).hexdigest()

    with pool.connection() as db:
        # The intent commits before the call, so no charge is ever without a row.
        db.execute(
            "INSERT INTO payments VALUES (%s, %s, %s) ON CONFLICT DO NOTHING",
            [MERCHANT, payment_id, request_hash],
        )
        # The gate and the replay, in one read.
        [(first_hash, outcome, key_is_remembered)] = db.execute(
            """SELECT request_hash, outcome, started_at > now() - interval '23 hours'
               FROM payments WHERE merchant = %s AND payment_id = %s""",
            [MERCHANT, payment_id],
        )
    if first_hash != request_hash:
        return {"state": "refused", "error": "This id belongs to another payment."}
    if outcome is not None:
        return dict(outcome)
    if not key_is_remembered:
        return {"state": "unknown", "error": "It may have been charged. Ask the provider."}

    # Two workers can both get here. The provider charges for only one.
    outcome = call_provider(f"{MERCHANT}/{payment_id}", charge)
    with pool.connection() as db:
        db.execute(
            """UPDATE payments SET outcome = %s
               WHERE merchant = %s AND payment_id = %s AND outcome IS NULL""",
            [json.dumps(outcome), MERCHANT, payment_id],
        )
    return outcome


def call_provider(key: str, charge: bytes) -> dict[str, str]:
    headers = {"Content-Type": "application/json", "Idempotency-Key": key}
    try:
        with urlopen(Request(f"{PROVIDER_URL}/v1/charges", charge, headers), timeout=30) as answer:
            return {"state": "paid", "charge": json.load(answer)["id"]}
    except HTTPError as error:
        if error.code == 402:
            return {"state": "declined"}
        raise  # A conflict, a 429 or a 5xx does not say whether the card was charged.


# Let only your own services reach this route. They retry a 500, for at most 12 hours.
@app.post("/payments")
def create_payment() -> ResponseReturnValue:
    match request.get_json():
        case {"id": str(payment_id), "card": str(card), "cents": int(cents), "currency": str(code)}:
            outcome = pay(payment_id, card, cents, code)
            return outcome, {"paid": 200, "declined": 402}.get(outcome["state"], 422)
    return {"error": "Send id, card, cents and currency."}, 400


if __name__ == "__main__":
    with pool.connection() as setup:
        setup.execute(Path(__file__).with_name("schema.sql").read_bytes())
    app.run(port=int(os.environ["PORT"]))
