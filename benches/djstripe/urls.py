"""dj-stripe's webhook, with the receiver that RECEIVER names."""

import os

import receivers
from django.urls import include, path  # type: ignore[import-untyped]
from djstripe.event_handlers import djstripe_receiver  # type: ignore[import-not-found]

djstripe_receiver("customer.created")(getattr(receivers, os.environ["RECEIVER"]))

urlpatterns = [path("stripe/", include("djstripe.urls", namespace="djstripe"))]
