title: A database for 30 workers
description: Every task reads the same 4 GB, and the server's link is no faster than a worker's.
policies: [auto, xsufferage, sufferage, fcfs]
seeds: 10
network: {server: 100MB/s, link: 100MB/s}
pool:
  - {name: pc, count: 30, slots: 2}
jobs:
  - {name: search, tasks: 600, length: "lognormal(1m, 0.3)", input: 4GB}
cases:
  - {name: peers}
  - {name: no peers, network: {peers: off}}
