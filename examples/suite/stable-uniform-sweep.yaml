title: A sweep on a uniform cluster
description: Many tasks of nearly even, unknown length on equal machines that stay up.
latency: 5ms
pool:
  - {name: node, count: 8, slots: 8}
jobs:
  - {name: sweep, tasks: 1000, length: "normal(10m, 1m)", sizes: unknown, startup: 1s}
