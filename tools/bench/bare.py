"""A function that makes one empty call and answers. What it takes over one round trip is the harness's share."""

import os
import socket
import ssl

runtime = socket.create_connection(("127.0.0.1", int(os.environ["AWS_LAMBDA_RUNTIME_API"].rpartition(":")[2])))
table = ssl.create_default_context(cafile=os.environ["AWS_CA_BUNDLE"]).wrap_socket(
    socket.create_connection(("127.0.0.1", int(os.environ["AWS_ENDPOINT_URL_DYNAMODB"].rpartition(":")[2]))),
    server_hostname="127.0.0.1",
)
while True:
    for peer, request in (
        (runtime, b"GET /next HTTP/1.1\r\n\r\n"),
        (table, b"GET / HTTP/1.1\r\n\r\n"),
        (runtime, b'POST /response HTTP/1.1\r\ncontent-length: 18\r\n\r\n{"statusCode":200}'),
    ):
        peer.sendall(request)
        peer.recv(1 << 16)
