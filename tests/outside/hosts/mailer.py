"""Sends a receipt for an order. The faulty handler takes a failed mail for a sent one."""

import fcntl
import os
import smtplib
import ssl
import sys
from email.message import EmailMessage
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def send(order):
    mail = EmailMessage()
    mail["From"], mail["To"] = "shop@shop.test", "ada@shop.test"
    mail["Subject"] = f"Reçu n° {order}"
    mail.set_content("Your code is swordfish")
    with smtplib.SMTP(os.environ["MAIL_HOST"], int(os.environ["MAIL_PORT"])) as server:
        server.starttls(context=ssl.create_default_context())
        server.login("shop", "hunter2")
        server.send_message(mail)


def handle(handler, order):
    with open(order, "a") as record:
        try:
            fcntl.flock(record, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.path.getsize(order) == 0:
                send(order)
                record.write("sent")
        except smtplib.SMTPException:
            return 204 if handler == "faulty" else 503
        except BlockingIOError:
            return 409
    return 204


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.send_response(handle(*self.path.split("/")[1:]))
        self.end_headers()


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
