"""Is a TaskVine manager at a port, for so many workers, and runs what the benchmark asks for."""

import sys

import ndcctools.taskvine as vine


def main(port: str, workers: str, repeatable: str) -> None:
    manager = vine.Manager(int(port))
    print("ok", flush=True)
    if repeatable == "true":
        manager.enable_disconnect_slow_workers(2)
    while manager.stats.workers_connected < int(workers):
        manager.wait(1)
    print("ok", flush=True)
    for line in sys.stdin:
        verb, count, command = line.strip().split(" ", 2)
        for _ in range(int(count)):
            manager.submit(vine.Task(command, cores=1))
        if verb == "queue":
            manager.wait(1)  # it starts tasks only while it waits
        while verb == "run" and not manager.empty():
            task = manager.wait(5)
            if task and not task.successful():
                sys.exit(f"a task ended with {task.result}, {task.exit_code}: {task.output}")
        print("ok", flush=True)


main(*sys.argv[1:])
