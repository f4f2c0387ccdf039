"""An endpoint at /chat that streams the events of one chat turn."""

import json
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from socketserver import TCPServer, ThreadingMixIn


class Server(ThreadingMixIn, HTTPServer):
    daemon_threads = True
    # HTTPServer's own looks the host's name up.
    server_bind = TCPServer.server_bind


def serve(chat, faults, port):
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            if self.path != "/chat":
                return self.send_error(404)
            if "wants-a-login" in faults and self.headers["authorization"] != "Bearer tester":
                return self.send_error(401)
            if chat.ID not in body:
                return self.send_error(422)
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.send_header("transfer-encoding", "chunked")
            self.send_header("connection", "close")
            self.end_headers()
            for event in chat(body, faults).events():
                self.send_chunk(f"data: {json.dumps(event)}\n\n".encode())
            return self.send_chunk(b"")

        def send_chunk(self, data):
            # The turn goes on if the browser has left.
            with suppress(OSError):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    print("listening")
    Server(("127.0.0.1", port), Handler).serve_forever()
