"""A port with one planted fault: `port_proxy FAULT COMMAND...` stands in front of COMMAND."""

import json
import sys

import approval_faults
import archive_faults
import ending_faults
import lattice_faults
import session_faults
from proxy import Proxy

FAULTS = {
    name: member
    for module in (approval_faults, archive_faults, ending_faults, lattice_faults, session_faults)
    for name, member in vars(module).items()
    if isinstance(member, type) and issubclass(member, Proxy)
}

proxy = FAULTS[sys.argv[1]](sys.argv[2:])
for line in sys.stdin.buffer:
    request = json.loads(line)
    reply = proxy.answer(request["method"], request["params"])
    print(json.dumps({**reply, "jsonrpc": "2.0", "id": request["id"]}), flush=True)
proxy.close()
