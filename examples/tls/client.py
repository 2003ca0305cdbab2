"""Speaks TLS to an enclave, and sends it nothing of ours until its report verifies.

    client.py PROGRAM COMMAND [ARG...]

PROGRAM is the server that we expect, and COMMAND is anything whose streams lead to it.
Standard input goes to the server, and its answers to standard output.
"""

import hashlib
import os
import ssl
import subprocess
import sys
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


class Channel:
    """TLS over two descriptors."""

    def __init__(self, context: ssl.SSLContext, source: int, sink: int) -> None:
        self.source, self.sink = source, sink
        self.incoming, self.outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        is_server = context.protocol == ssl.PROTOCOL_TLS_SERVER
        self.tls = context.wrap_bio(self.incoming, self.outgoing, is_server)
        self.finish(self.tls.do_handshake)

    def finish(self, step: Callable[[], T]) -> T:
        """Carries records in both directions until the step is done."""
        while True:
            try:
                return step()
            except ssl.SSLWantReadError:
                pass
            finally:
                with open(self.sink, "wb", closefd=False) as sink:
                    sink.write(self.outgoing.read())
            if records := os.read(self.source, 1 << 16):
                self.incoming.write(records)
            else:
                self.incoming.write_eof()

    def send(self, data: bytes) -> None:
        self.finish(lambda: self.tls.write(data))

    def receive(self, size: int) -> bytes:
        data = b""
        while missing := size - len(data):
            if not (part := self.finish(lambda: self.tls.read(missing))):
                raise ssl.SSLError("the server closed the connection early")
            data += part
        return data


def connect(source: int, sink: int) -> Channel:
    """Accepts any certificate, so the channel proves nothing until `verify` has passed."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return Channel(context, source, sink)


def verify(channel: Channel, program: str) -> bool:
    """Whether the key at the other end belongs to an enclave that runs `program`."""
    nonce = os.urandom(32)
    channel.send(nonce)
    report = channel.receive(int.from_bytes(channel.receive(2), "big"))
    digest = hashlib.sha256(channel.tls.getpeercert(binary_form=True) or b"").hexdigest()
    demands = ["--program", program, "--nonce", nonce.hex(), "--data", digest]
    command = ["ringfort", "attest", "verify", "-", *demands]
    return subprocess.run(command, input=report, stdout=sys.stderr, check=False).returncode == 0


def main(program: str, command: list[str]) -> int:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdin
        assert server.stdout
        channel = connect(server.stdout.fileno(), server.stdin.fileno())
        is_trusted = verify(channel, program)
        while is_trusted and (text := os.read(sys.stdin.fileno(), 4096)):
            channel.send(text)
            sys.stdout.buffer.write(channel.receive(len(text)))
            sys.stdout.flush()
        channel.finish(channel.tls.unwrap)
    return server.returncode if is_trusted else 1


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    try:
        sys.exit(main(sys.argv[1], sys.argv[2:]))
    except OSError as error:
        sys.exit(f"client.py: {error}")
