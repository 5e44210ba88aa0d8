"""Calls each provider once for an order, with its own client and at its default host."""

import asyncio
import smtplib
import ssl
import sys
import urllib.request

import aiohttp
import aiosmtplib
import boto3
import httpx
import requests
import sendgrid
import slack_sdk
import stripe
import twilio.rest
import uvloop

order = sys.argv[1]
mail = f"Subject: Receipt\r\n\r\n{order}"


def url(client):
    return f"https://api.shop.test/{client}/{order}"


async def send_asynchronously(loop):
    async with aiohttp.ClientSession(raise_for_status=True) as session:
        await session.post(url(f"aiohttp-{loop}"))
    async with httpx.AsyncClient(trust_env=False) as client:
        (await client.post(url(f"httpx-{loop}"))).raise_for_status()
    to = f"{loop}@shop.test"
    await aiosmtplib.send(mail, sender=to, recipients=to, hostname="smtp.sendgrid.net", port=587)


charge = stripe.StripeClient("sk_test_none").v1.charges.create({"description": order})
assert charge.id.startswith("ch_")
boto3.client("sqs").send_message(QueueUrl="https://queue.test/1/jobs", MessageBody=order)
assert boto3.client("sns").publish(TopicArn="orders", Message=order)["MessageId"]
assert boto3.client("s3").put_object(Bucket="invoices", Key=order, Body=b"paid")["ETag"]
twilio.rest.Client("AC1", "none").messages.create(to="+15550100", from_="+15550101", body=order)
sendgrid.SendGridAPIClient("none").send(sendgrid.Mail("a@shop.test", "b@shop.test", order, order))
slack_sdk.WebClient("none").chat_postMessage(channel="orders", text=order)

requests.post(url("requests")).raise_for_status()
requests.post(url("plain").replace("https", "http")).raise_for_status()
httpx.post(url("httpx")).raise_for_status()
urllib.request.urlopen(url("urllib"), b"")
asyncio.run(send_asynchronously("asyncio"))
uvloop.run(send_asynchronously("uvloop"))

with smtplib.SMTP_SSL("smtp.sendgrid.net", context=ssl.create_default_context()) as server:
    server.login("apikey", "hunter2")
    server.sendmail("a@shop.test", "smtps@shop.test", mail)
