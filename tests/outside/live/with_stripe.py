"""Handlers on stripe-python, which retries a dropped connection or a 503 twice by itself."""

import os
import time

import stripe
from support import serve

stripe.enable_telemetry = False
client = stripe.StripeClient(
    "sk_test_trial", base_addresses={"api": os.environ["PAYMENTS_URL"]}, max_network_retries=2
).v1


def pay(order, **metadata):
    payment = {"amount": 1200, "currency": "eur", "metadata": {"order": order, **metadata}}
    client.payment_intents.create(payment, {"idempotency_key": order})


def logs_the_error(order):
    try:
        pay(order)
    except stripe.StripeError as error:
        print("not paid:", error)


def changed_parameters(order):
    pay(order, received=str(time.time_ns()))


def one_key_two_endpoints(order):
    client.customers.create({"description": order}, {"idempotency_key": order})
    pay(order)


serve(globals())
