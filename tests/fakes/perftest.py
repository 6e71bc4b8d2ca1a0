#!/usr/bin/python3 -IS
"""Stands in for ib_write_bw, with its options, its table and its complaints. The ends meet on loopback.

$FAKE_PERFTEST names a JSON file: {"offers": [OPTION], "gpu_needs": OPTION, "adapters": {NAME: {"mib": RATE,
"does": FAULT}}}. The faults are fail (every write), isolate (writes to any other end fail), vanish and
not_register. Each command line and its CPUs are added to the same name with .log."""

import getopt
import os
import socket
import sys
from json import dumps, loads

LINE = "-" * 87
PATH = os.environ["FAKE_PERFTEST"]
with open(PATH) as file:
    CONFIG = loads(file.read())
OPTIONS = ["help", "ib-dev=", "ib-port=", "gid-index=", "port=", "size=", "duration=", "CPU-freq",
           *CONFIG.get("offers", [])]


def meet(port, server):
    if server is None:
        with socket.create_server(("127.0.0.1", port)) as listener:
            return listener.accept()[0]
    assert server.startswith("127.")
    try:
        return socket.create_connection(("127.0.0.1", port))
    except OSError:
        sys.exit(f"Couldn't connect to {server}:{port}\n"
                 "Unable to open file descriptor for socket connection Unable to init the socket connection")


def main():
    given, operands = getopt.gnu_getopt(sys.argv[1:], "", OPTIONS)
    given = dict(given)
    if "--help" in given:
        print("Usage:\n  ib_write_bw            start a server and wait for connection\n\nOptions:")
        print(*(f"      --{name}" for name in OPTIONS), sep="\n")
        sys.exit(1)
    with open(PATH + ".log", "a") as log:
        log.write(f"{' '.join(sys.argv[1:])} on {sorted(os.sched_getaffinity(0))}\n")
    adapter = given["--ib-dev"]
    own = {"mib": 47000, "at": [PATH, adapter], **CONFIG.get("adapters", {}).get(adapter, {})}
    if own.get("does") == "vanish":
        sys.exit(" Did not detect devices \n If device exists, check if driver is up\n"
                 " Unable to find the Infiniband/RoCE device")

    stream = meet(int(given["--port"]), *operands or [None]).makefile("rw")
    uses_gpu = any(name.startswith("--use_") for name in given)
    if own.get("does") == "not_register" or (uses_gpu and CONFIG.get("gpu_needs", "--port") not in given):
        sys.exit("Couldn't allocate MR\nfailed to create mr\nFailed to create MR\n"
                 " Couldn't create IB resources")
    print(dumps(own), file=stream, flush=True)
    try:
        other = loads(stream.readline())
    except (OSError, ValueError):
        sys.exit("ethernet_read_keys: Couldn't read remote address\n Unable to read to socket/rdma_cm\n"
                 "Failed to exchange data between server and clients")

    print(f"{LINE}\n                    RDMA_Write BW Test\n"
          f" Dual-port       : OFF\t\tDevice         : {given['--ib-dev']}\n{LINE}\n"
          " #bytes     #iterations    BW peak[MiB/sec]    BW average[MiB/sec]   MsgRate[Mpps]")
    faults = {own.get("does"), other.get("does")}
    if "fail" in faults or ("isolate" in faults and own["at"] != other["at"]):
        sys.exit(" Completion with error at client\n Failed status 12: wr_id 0 syndrom 0x81\n"
                 "scnt=128, ccnt=0\n Failed to complete run_iter_bw function successfully" if operands else
                 "ethernet_read_keys: Couldn't read remote address\n Unable to read to socket/rdma_cm\n"
                 " Failed to exchange data between server and clients")
    rate, size = min(own["mib"], other["mib"]), int(given["--size"])
    per_second = rate * 2**20 / size
    print(f" {size:<7}    {round(per_second):<10}       {0:<7.2f}            {rate:<7.2f}\t\t     "
          f"{per_second / 1e6:<7.6f}\n{LINE}")


main()
