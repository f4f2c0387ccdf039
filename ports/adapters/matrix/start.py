"""Stands in for `python SCRIPT`: has the fork server run the script in this process's place."""

import _socket  # The module `socket` takes longer to import than all else here.
import marshal
import os
import sys

address, *arguments = sys.argv[1:]
server = _socket.socket(_socket.AF_UNIX)
server.connect(address)
namespaces = [os.open(f"/proc/self/ns/{kind}", os.O_RDONLY) for kind in ("user", "net")]
files = b"".join(file.to_bytes(4, sys.byteorder) for file in [0, 1, 2, *namespaces])
server.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, files)])
server.sendall(marshal.dumps((os.getpgrp(), os.getcwd(), arguments, dict(os.environ))))
os.closerange(0, 3)
# The forked process holds the other end until it dies, and first sends its status if it can.
sys.exit(int(server.recv(8) or 1))
