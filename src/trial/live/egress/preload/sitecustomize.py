"""Loaded into each Python process of a live trial.

It leads connections to other machines to the trial's gateway, and trusts the trial's authority.
Modules are changed as the program imports them, so that it starts no more slowly.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FOLDER = os.path.dirname(__file__)
GATEWAY = int(os.environ.get("CAIRN_TRIAL_GATEWAY", 0))
LOCAL = ["", "0.0.0.0", "::", *os.environ.get("CAIRN_TRIAL_LOCAL", "").split(",")]

# Each name is given a multicast address. Native code that dials one with TCP fails at once.
addresses: dict[str, str] = {}


def text(host: Any) -> str:
    return (host.decode() if isinstance(host, bytes) else host or "").lower()


def is_address(host: str) -> bool:
    return ":" in host or host.replace(".", "").isdigit()


def is_local(host: str) -> bool:
    is_loopback = is_address(host) and host.startswith(("127.", "::ffff:127."))
    return is_loopback or host in LOCAL or host.endswith(".localhost")


def address_for(given: Any) -> Any:
    host = text(given)
    if is_local(host) or is_address(host) or host == os.uname().nodename.lower():
        return given
    number = len(addresses) + 1
    return addresses.setdefault(host, f"239.192.{number >> 8 & 255}.{number & 255}")


def redirect(socket_class: Any) -> None:
    import _socket

    def redirected(dial: Any, success: int | None) -> Any:
        def connect(self: Any, address: Any) -> Any:
            is_internet = self.family in (_socket.AF_INET, _socket.AF_INET6)
            is_tcp = is_internet and self.type == _socket.SOCK_STREAM
            if not is_tcp or is_local(text(address[0])):
                return dial(self, address)
            names = (name for name, given in list(addresses.items()) if given == address[0])
            host = next(names, text(address[0])).encode("idna")
            loopback = "127.0.0.1" if self.family == _socket.AF_INET else "::ffff:127.0.0.1"
            # Loopback answers at once, so even a socket that must not block can wait for it.
            timeout = _socket.socket.gettimeout(self)
            _socket.socket.settimeout(self, None)
            try:
                _socket.socket.connect(self, (loopback, GATEWAY))
                _socket.socket.sendall(self, b"\0%s %d\n" % (host, address[1]))
            finally:
                _socket.socket.settimeout(self, timeout)
            return success

        return connect

    socket_class.connect = redirected(socket_class.connect, None)
    socket_class.connect_ex = redirected(socket_class.connect_ex, 0)


def change_socket(module: Any) -> None:
    native = module._socket
    look_up = native.getaddrinfo

    def getaddrinfo(
        host: Any, port: Any, family: int = 0, type: int = 0, proto: int = 0, flags: int = 0
    ) -> Any:
        is_kept = type == native.SOCK_DGRAM or flags & native.AI_NUMERICHOST
        address = host if is_kept else address_for(host)
        return look_up(address, port, family, type, proto, flags if address is host else 0)

    native.getaddrinfo = getaddrinfo
    redirect(module.socket)


def change_ssl(module: Any) -> None:
    create = module.SSLContext.__new__

    def new(cls: Any, *args: Any, **kwargs: Any) -> Any:
        context = create(cls, *args, **kwargs)
        module._SSLContext.load_verify_locations(context, os.path.join(FOLDER, "authority.pem"))
        return context

    module.SSLContext.__new__ = staticmethod(new)


def change_uvloop(module: Any) -> None:
    """uvloop looks up and dials in C, so it is given sockets that are connected already."""
    import socket

    look_up, connect = module.Loop.getaddrinfo, module.Loop.create_connection

    async def getaddrinfo(self: Any, host: Any, port: Any, **options: Any) -> Any:
        if address_for(host) is host:
            return await look_up(self, host, port, **options)
        return socket.getaddrinfo(host, port, **options)

    async def create_connection(
        self: Any, protocol_factory: Any, host: Any = None, port: Any = None, **options: Any
    ) -> Any:
        if is_local(text(host)):
            return await connect(self, protocol_factory, host, port, **options)
        if options.get("ssl") and options.get("server_hostname") is None:
            options["server_hostname"] = host
        options["sock"] = socket.create_connection((host, port))
        return await connect(self, protocol_factory, **options)

    module.Loop.getaddrinfo, module.Loop.create_connection = getaddrinfo, create_connection


CHANGES: dict[str, Any] = {
    "socket": change_socket,
    "ssl": change_ssl,
    "uvloop": change_uvloop,
    "gevent._socket3": lambda module: redirect(module._wrefsocket),
}


class ChangeOnImport:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in CHANGES else None
        if spec:
            loader: Any = spec.loader
            execute = loader.exec_module

            def exec_module(module: Any) -> None:
                execute(module)
                if module.__name__ == name:
                    CHANGES[name](module)

            loader.exec_module = exec_module
        return spec


def run_the_programs_own() -> None:
    """This file hides any other of its name."""
    spec = PathFinder.find_spec(__name__, [entry for entry in sys.path if entry != FOLDER])
    if spec and spec.loader:
        from importlib.util import module_from_spec

        sys.modules[__name__] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[__name__])


if GATEWAY:
    sys.meta_path.insert(0, ChangeOnImport())
    for imported in CHANGES.keys() & sys.modules.keys():
        CHANGES[imported](sys.modules[imported])
run_the_programs_own()
