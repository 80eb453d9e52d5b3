"""Asks a session to describe itself, with none of the checks that Timeloom's own commands make first."""

import socket
import sys

with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as session:
    session.connect(sys.argv[1])
    try:
        session.send(b"\x01\x0d\x01\x02do\x08describe")
        print("answered" if session.recv(100) else "shut out")
    except ConnectionError:
        print("shut out")
