"""gevent brings sockets of its own."""

from gevent import monkey

monkey.patch_all()

import http.client  # noqa: E402
import sys  # noqa: E402

connection = http.client.HTTPSConnection("api.shop.test")
connection.request("POST", f"/gevent/{sys.argv[1]}")
assert connection.getresponse().status == 200
