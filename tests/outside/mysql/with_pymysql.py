"""Handlers on PyMySQL, which sends text and turns autocommit off. cases.toml has their verdicts."""

import contextlib
import os
import uuid
from urllib.parse import urlsplit

import pymysql
from pymysql.constants import CLIENT, ER
from support import serve

url = urlsplit(os.environ["DATABASE_URL"])
login = {"host": url.hostname, "port": url.port, "user": url.username, "password": url.password}
CLAIM = "INSERT IGNORE INTO inbox VALUES (%s)"
SHIP = "INSERT INTO shipments (order_id) VALUES (%s)"
SHIPPED = "SELECT 1 FROM shipments WHERE order_id = %s"


@contextlib.contextmanager
def cursor(**options):
    with pymysql.connect(**login, database=url.path[1:], ssl_disabled=True, **options) as db:
        yield db.cursor()
        db.commit()


def inbox(order):
    with cursor() as db:
        if db.execute(CLAIM, [order]):
            db.execute(SHIP, [order])


def check_then_act(order):
    with cursor() as db:
        if not db.execute(SHIPPED, [order]):
            db.execute(SHIP, [order])


def named_lock(order):
    with cursor(autocommit=True) as db:
        db.execute("SELECT GET_LOCK(%s, 600)", [order])
        if not db.execute(SHIPPED, [order]):
            db.execute(SHIP, [order])
        db.execute("DO RELEASE_LOCK(%s)", [order])


def retries_one_statement(order):
    """A deadlock has rolled back the shipment too."""
    with cursor() as db:
        db.execute(SHIP, [order])
        try:
            is_new = db.execute(CLAIM, [order])
        except pymysql.OperationalError as error:
            if error.args[0] != ER.LOCK_DEADLOCK:
                raise
            is_new = db.execute(CLAIM, [order])
        if not is_new:
            db.connection.rollback()


def begins_twice(order):
    """The second BEGIN commits the claim."""
    with cursor() as db:
        if db.execute(CLAIM, [order]):
            db.connection.begin()
            db.execute(SHIP, [order])


def myisam(order):
    with cursor() as db:
        if db.execute(CLAIM, [order]):
            db.execute("INSERT INTO old_shipments VALUES (%s)", [order])


def in_one_call(order):
    with cursor(client_flag=CLIENT.MULTI_STATEMENTS) as db:
        ship = "INSERT INTO shipments (order_id) SELECT %s FROM dual WHERE @claimed"
        db.execute(f"{CLAIM}; SET @claimed = row_count(); {ship}; COMMIT", [order, order])
        while db.nextset():
            pass


def procedure(order):
    with cursor(autocommit=True) as db:
        db.callproc("ship_once", [order])


def lease(order, is_fenced=True):
    me = uuid.uuid4().hex
    take_over = """UPDATE jobs SET holder = %s
        WHERE id = %s AND NOT done AND touched < now() - INTERVAL 2 MINUTE"""
    with cursor(autocommit=True) as db:
        is_new = db.execute("INSERT IGNORE INTO jobs (id, holder) VALUES (%s, %s)", [order, me])
        if not is_new and not db.execute(take_over, [me, order]):
            return 200 if db.execute("SELECT 1 FROM jobs WHERE id = %s AND done", [order]) else 409
        db.connection.begin()
        mine = db.execute("UPDATE jobs SET done = true WHERE id = %s AND holder = %s", [order, me])
        if is_fenced and not mine:
            return 409
        db.execute(SHIP, [order])


def unfenced_lease(order):
    return lease(order, is_fenced=False)


def distributed(order):
    with cursor(autocommit=True) as db:
        db.execute("XA START %s", [order])
        if db.execute(CLAIM, [order]):
            db.execute(SHIP, [order])
        db.execute("XA END %s", [order])
        db.execute("XA COMMIT %s ONE PHASE", [order])


serve(globals())
