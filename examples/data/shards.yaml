title: Tasks that share a few shards
description: Each of 480 tasks reads one of 12 shards of 2 GB, and a worker can keep three.
policies: [auto, xsufferage, sufferage, fcfs]
seeds: 10
network: {server: 100MB/s, link: 100MB/s}
inputs:
  genome: {shards: 12, size: 2GB}
pool:
  - {name: node, count: 12, slots: 2, input-cache: 6GB}
jobs:
  - {name: align, tasks: 480, length: "lognormal(30s, 0.3)", task-input: genome}
