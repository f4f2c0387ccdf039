"""A chat endpoint under a new private authority. Prints its port, and ends with its input."""

import datetime
import http.server
import ipaddress
import ssl
import sys
import threading
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


def certify(name, issuer, key, issuer_key, extension):
    def named(text):
        return x509.Name.from_rfc4514_string(f"CN={text}")

    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(
        named(issuer),
        named(name),
        key.public_key(),
        x509.random_serial_number(),
        now - day,
        now + day,
    )
    signed = builder.add_extension(extension, critical=False).sign(issuer_key, hashes.SHA256())
    return signed.public_bytes(PEM)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        body = b'{"choices": [{"message": {"content": "Private."}, "finish_reason": "stop"}]}'
        self.send_response_only(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


authority, other, own = (ec.generate_private_key(ec.SECP256R1()) for _ in range(3))
signs = x509.BasicConstraints(ca=True, path_length=None)
here = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
Path("trusted").mkdir()
Path("trusted/authority.pem").write_bytes(certify("a", "a", authority, authority, signs))
Path("other.pem").write_bytes(certify("b", "b", other, other, signs))
secret = own.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
Path("server.pem").write_bytes(certify("server", "a", own, authority, here) + secret)

context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("server.pem")
server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
server.socket = context.wrap_socket(server.socket, server_side=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_port, flush=True)
sys.stdin.read()
