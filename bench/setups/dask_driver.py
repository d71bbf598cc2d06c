"""Submits what the benchmark asks for to the Dask scheduler at an address, with so many workers."""

import subprocess
import sys
import time

from distributed import Client, Future


def main(address: str, workers: str) -> None:
    client = Client(address, timeout=60)
    client.wait_for_workers(int(workers))
    queued: list[Future] = []
    print("ok", flush=True)
    for line in sys.stdin:
        verb, count, *command = line.split()
        futures = client.map(lambda _, command: subprocess.check_call(command), range(int(count)), command=tuple(command), pure=False)
        if verb == "run":
            client.gather(futures)
        else:
            queued += futures
            while client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)) < len(queued):
                time.sleep(1)
        print("ok", flush=True)


main(*sys.argv[1:])
