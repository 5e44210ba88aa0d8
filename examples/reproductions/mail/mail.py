"""A job that sends one recipient one email, through a provider that takes an idempotency key."""

import json
import os
from pathlib import Path
from urllib.request import Request, urlopen

from flask import Flask, request
from flask.typing import ResponseReturnValue
from psycopg_pool import ConnectionPool

MAIL_URL = os.environ["MAIL_URL"]
SENDER = "billing@example.com"

app = Flask(__name__)
# With autocommit, a statement commits at once unless it is inside `db.transaction()`.
pool = ConnectionPool(os.environ["DATABASE_URL"], kwargs={"autocommit": True}, open=True)


def send_once(mailing: str, recipient: str) -> bool:
    """True once the mail is sent. After False or an exception, run it again in five minutes."""
    ids = [mailing, recipient]
    with pool.connection() as db:
        # The claim commits before the mail is sent, and lapses if this worker dies.
        claim = db.execute(
            """INSERT INTO deliveries VALUES (%s, %s, now() + interval '5 minutes')
               ON CONFLICT (mailing, recipient) DO UPDATE SET claimed_until = excluded.claimed_until
               WHERE deliveries.sent_at IS NULL AND deliveries.claimed_until < now()""",
            ids,
        )
        if claim.rowcount == 0:
            # Either it is sent, or another worker holds the claim and may yet die.
            [(sent_at,)] = db.execute(
                "SELECT sent_at FROM deliveries WHERE mailing = %s AND recipient = %s", ids
            )
            return sent_at is not None
        [(address, subject, body)] = db.execute(
            "SELECT address, subject, body FROM letters WHERE mailing = %s AND recipient = %s", ids
        )

    # The key covers a worker that dies, or stalls, between this call and the update.
    headers = {"Content-Type": "application/json", "Idempotency-Key": f"{mailing}/{recipient}"}
    email = json.dumps({"from": SENDER, "to": address, "subject": subject, "text": body})
    urlopen(Request(f"{MAIL_URL}/emails", email.encode(), headers), timeout=30).close()

    with pool.connection() as db:
        db.execute(
            """UPDATE deliveries SET sent_at = now()
               WHERE mailing = %s AND recipient = %s AND sent_at IS NULL""",
            ids,
        )
    return True


# Let only your queue reach this route. It retries all but a 2xx, and dead-letters after 12 hours.
# In Celery or the like, call `send_once` from the task, and retry the task unless it gives True.
@app.post("/jobs/mail")
def run_job() -> ResponseReturnValue:
    match request.get_json():
        case {"mailing": str(mailing), "recipient": str(recipient)}:
            if send_once(mailing, recipient):
                return "", 204
            return {"error": "Another worker is sending it."}, 503, {"Retry-After": "300"}
    return {"error": "Send mailing and recipient."}, 400


if __name__ == "__main__":
    with pool.connection() as setup:
        setup.execute(Path(__file__).with_name("schema.sql").read_bytes())
    app.run(port=int(os.environ["PORT"]))
