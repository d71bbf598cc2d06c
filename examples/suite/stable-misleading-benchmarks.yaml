title: Benchmarks that mislead
description: The machines with the best scores run this memory-bound program the slowest, and task lengths are unknown.
latency: 5ms
pool:
  - {name: dense, count: 3, slots: 8, speed: "uniform(0.4, 0.7)", benchmark: "uniform(1.4, 1.6)"}
  - {name: plain, count: 6, slots: 4, speed: "uniform(0.9, 1.1)", benchmark: 1}
  - {name: wide, count: 4, slots: 4, speed: "uniform(1.4, 1.8)", benchmark: "uniform(0.8, 0.9)"}
jobs:
  - {name: solver, tasks: 250, length: "lognormal(20m, 0.3)", sizes: unknown, startup: 1s}
