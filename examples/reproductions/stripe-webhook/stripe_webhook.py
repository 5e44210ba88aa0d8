"""Fulfils each paid Checkout Session once, from Stripe's webhook or from the success page."""

import os
from pathlib import Path

import stripe
from flask import Flask, request
from flask.typing import ResponseReturnValue
from psycopg_pool import ConnectionPool

ACCOUNT = os.environ["STRIPE_ACCOUNT"]
WEBHOOK_SECRET = os.environ["STRIPE_WEBHOOK_SECRET"]
# Subscribe to both. A bank debit is still unpaid at the first.
EVENTS = {"checkout.session.completed", "checkout.session.async_payment_succeeded"}

client = stripe.StripeClient(
    os.environ["STRIPE_API_KEY"],
    base_addresses={"api": os.environ["STRIPE_URL"]},  # Leave this out in production.
    max_network_retries=0,  # Stripe sends the event again.
)
app = Flask(__name__)
# With autocommit, a statement commits at once unless it is inside `db.transaction()`.
pool = ConnectionPool(os.environ["DATABASE_URL"], kwargs={"autocommit": True}, open=True)


def fulfil(session_id: str, event_id: str | None) -> bool:
    """True once the order is fulfilled, by this call or another. False while it is unpaid."""
    sessions = client.v1.checkout.sessions
    session = sessions.retrieve(session_id)
    if session.payment_status == "unpaid":
        return False
    items = list(sessions.line_items.list(session_id).auto_paging_iter())

    with pool.connection() as db, db.transaction():
        # The key is the session, which all its events share. A second copy waits here.
        gate = db.execute(
            "INSERT INTO orders VALUES (%s, %s, %s) ON CONFLICT DO NOTHING",
            [ACCOUNT, session_id, event_id],
        )
        if gate.rowcount == 0:
            return True
        for item in items:
            db.execute(
                "INSERT INTO stock_moves VALUES (%s, %s, %s)",
                [session_id, item.price and item.price.id, -(item.quantity or 0)],
            )
        # A rollback cannot take back a mail, so it is only queued.
        address = session.customer_details and session.customer_details.email
        db.execute("INSERT INTO receipts_to_send VALUES (%s, %s)", [session_id, address])
    return True


# An exception is a 500, after which Stripe tries again.
@app.post("/webhook")
def webhook() -> ResponseReturnValue:
    signature = request.headers.get("Stripe-Signature")
    try:
        event = client.construct_event(request.get_data(), signature, WEBHOOK_SECRET)
    except (ValueError, stripe.SignatureVerificationError):
        return {"error": "This is not an event that Stripe signed."}, 400
    if event.type in EVENTS:
        fulfil(event.data.object["id"], event.id)
    return "", 200


# Give Checkout the success_url /success?session_id={CHECKOUT_SESSION_ID}
@app.get("/success")
def success() -> str:
    is_paid = fulfil(request.args["session_id"], None)
    return "Thank you for your order." if is_paid else "We are waiting for your payment."


if __name__ == "__main__":
    with pool.connection() as setup:
        setup.execute(Path(__file__).with_name("schema.sql").read_bytes())
    app.run(port=int(os.environ["PORT"]))
