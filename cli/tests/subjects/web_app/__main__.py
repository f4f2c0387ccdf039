"""Two small web apps of different designs, each sound unless it is given a fault."""

import os
import sys

import kept
import signed
from server import serve

design, *faults = sys.argv[1:]
serve({"kept": kept.Chat, "signed": signed.Chat}[design], set(faults), int(os.environ["PORT"]))
