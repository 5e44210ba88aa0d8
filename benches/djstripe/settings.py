"""The least of a Django site that takes Stripe's webhooks through dj-stripe."""

import os
from urllib.parse import urlsplit

import stripe  # type: ignore[import-not-found, unused-ignore]

SECRET_KEY = "only-for-trials"
ALLOWED_HOSTS = ["127.0.0.1"]
ROOT_URLCONF = "urls"
INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes", "djstripe"]

database = urlsplit(os.environ["DATABASE_URL"])
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "HOST": database.hostname,
        "PORT": database.port,
        "NAME": database.path[1:],
        "USER": database.username,
        "PASSWORD": database.password,
    }
}

DJSTRIPE_FOREIGN_KEY_TO_FIELD = "id"
STRIPE_LIVE_MODE = False
STRIPE_TEST_SECRET_KEY = "sk_test_" + "0" * 24
# It has no default, so that nothing here can call the real Stripe.
STRIPE_API_HOST = os.environ["STRIPE_URL"]
stripe.enable_telemetry = False
