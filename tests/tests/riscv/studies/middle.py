"""A host that ends the client's TLS with a key of its own, and passes on the true report."""

import ssl
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from client import Channel, connect

context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("middle.pem")
with subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
    server = connect(process.stdout.fileno(), process.stdin.fileno())
    client = Channel(context, sys.stdin.fileno(), sys.stdout.fileno())
    server.send(client.receive(32))
    size = server.receive(2)
    client.send(size + server.receive(int.from_bytes(size, "big")))
    server.finish(server.tls.unwrap)
    # Whatever the client sends next has fallen into the wrong hands.
    overheard = b""
    with suppress(ssl.SSLZeroReturnError):
        overheard = client.finish(client.tls.read)
    Path("overheard").write_bytes(overheard)
    client.finish(client.tls.unwrap)
