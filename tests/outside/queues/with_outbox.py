"""An outbox in PostgreSQL, sent by relays that poll or by a job that runs once and exits.

Faulty relay: it reads with no lock and mails with no key, so two relays send the same row.
Faulty job: it marks a row as sent, and then mails.
Sound, for both: the row is locked until it is marked, and the mail carries the order as its key.

A crash ends the transaction, which frees the row at once.
"""

import os
import sys
import time
import traceback

import psycopg
from support import SOUND, mail

NEXT = "SELECT id FROM outbox WHERE NOT sent ORDER BY added LIMIT 1"
LOCK_NEXT = NEXT + " FOR UPDATE SKIP LOCKED"
MARK = "UPDATE outbox SET sent = true WHERE id = %s"


def send_locked(db):
    with db.transaction():
        if row := db.execute(LOCK_NEXT).fetchone():
            mail(row[0], key=row[0])
            db.execute(MARK, row)
    return row


def send_unlocked(db):
    if row := db.execute(NEXT).fetchone():
        mail(row[0])
        db.execute(MARK, row)
    return row


def mark_then_send(db):
    claim = f"UPDATE outbox SET sent = true WHERE id = ({LOCK_NEXT}) RETURNING id"
    if row := db.execute(claim).fetchone():
        mail(row[0], key=row[0])
    return row


def connect():
    return psycopg.connect(os.environ["DATABASE_URL"], autocommit=True)


def relay(send):
    while True:
        try:
            with connect() as db:
                while True:
                    if not send(db):
                        time.sleep(0.2)
        except Exception:
            traceback.print_exc()
            time.sleep(0.2)


def run_once(send):
    with connect() as db:
        while send(db):
            pass


if sys.argv[1] == "relay":
    relay(send_locked if SOUND else send_unlocked)
else:
    run_once(send_locked if SOUND else mark_then_send)
