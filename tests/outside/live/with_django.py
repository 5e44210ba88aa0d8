"""Handlers on Django's ORM."""

import os
import sys
from urllib.parse import urlsplit

import django
from django.conf import settings
from django.core.management import execute_from_command_line
from django.db import models, transaction
from django.http import HttpResponse
from django.urls import path

url = urlsplit(os.environ["DATABASE_URL"])
database = {"NAME": url.path[1:], "USER": url.username, "PASSWORD": url.password}
database |= {"ENGINE": "django.db.backends.postgresql", "HOST": url.hostname, "PORT": url.port}
settings.configure(DATABASES={"default": database}, ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"])
django.setup()


class Event(models.Model):
    id = models.TextField(primary_key=True)

    class Meta:
        app_label, db_table = "shop", "inbox"


class Shipment(models.Model):
    order_id = models.TextField(primary_key=True)

    class Meta:
        app_label, db_table = "shop", "shipments"


@transaction.atomic
def get_or_create(request):
    if Event.objects.get_or_create(id=request.body.decode())[1]:
        Shipment.objects.create(order_id=request.body.decode())
    return HttpResponse()


@transaction.atomic
def get_or_create_without_constraint(request):
    Shipment.objects.get_or_create(order_id=request.body.decode())
    return HttpResponse()


urlpatterns = [
    path(view.__name__, view) for view in (get_or_create, get_or_create_without_constraint)
]
execute_from_command_line(["manage", "runserver", "--noreload", sys.argv[1]])
