"""Listens for GDB on the loopback address, for as long as the machine runs."""
import argparse
import select
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Thread

from ...errors import UserError
from .session import Left, Session
from .target import Ended, Target

LOOPBACK = "127.0.0.1"
HIGHEST_PORT = 65535
SECONDS_TO_LEAVE = 2


def port(text: str) -> int:
    if not (text.isascii() and text.isdigit() and int(text) <= HIGHEST_PORT):
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to {HIGHEST_PORT}; the "
                                         f"address is always {LOOPBACK}")
    return int(text)


def _serve_one(listener: socket.socket, target: Target, is_64_bit: bool) -> None:
    connection, _ = listener.accept()
    with connection, suppress(Left, ConnectionError):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        if not target.stop:
            target.interrupt()
        session = Session(connection, target, is_64_bit)
        try:
            session.serve()
        except Ended:
            with suppress(ConnectionError):
                session.tell_of_end()
            raise


def _serve(listener: socket.socket, target: Target, is_64_bit: bool) -> None:
    """The guest waits where GDB left it. If it was left running, the next GDB stops it."""
    with suppress(Ended):
        target.await_stop()
        while True:
            if target.link not in select.select([listener, target.link], [], [])[0]:
                _serve_one(listener, target, is_64_bit)
            elif target.stop:
                return
            else:
                target.await_stop()
                target.resume()


class Server:
    def __init__(self, listener: socket.socket, target: Target, far_end: socket.socket) -> None:
        self.target = target
        self.address = "{}:{}".format(*listener.getsockname())
        self.descriptor = far_end.fileno()  # This end is the emulator's.

    def let_go(self) -> None:
        """Ends a machine that is stopped for GDB, and tells GDB of the end."""
        with suppress(OSError):
            self.target.link.shutdown(socket.SHUT_RDWR)


@contextmanager
def serving(number: int, ask_to_stop: int, cpus: int, is_64_bit: bool) -> Iterator[Server]:
    try:
        listener = socket.create_server((LOOPBACK, number))
    except OSError as error:
        raise UserError(f"--gdb {number}: {error.strerror}; name another port, or 0 for any that "
                        "is free") from error
    link, far_end = socket.socketpair()
    with listener, link, far_end:
        server = Server(listener, Target(link, ask_to_stop, cpus), far_end)
        thread = Thread(target=_serve, args=(listener, server.target, is_64_bit), daemon=True)
        thread.start()
        try:
            yield server
        finally:
            server.let_go()
            thread.join(SECONDS_TO_LEAVE)
