title: A second job on the same database
description: A small job leaves 4 GB on 8 of 30 workers. Five minutes in, another needs the same data, or else other data.
policies: [auto, xsufferage, sufferage, fcfs]
seeds: 10
network: {server: 100MB/s, link: 100MB/s}
inputs: {database: 4GB}
pool:
  - {name: pc, count: 30, speed: "uniform(0.8, 1.2)"}
jobs:
  - {name: first, tasks: 8, length: "lognormal(1m, 0.3)", input: database}
  - {name: second, at: 5m, tasks: 24, length: "lognormal(10s, 0.3)", input: database}
cases:
  - {name: warm}
  - {name: cold, jobs: {second: {input: 4GB}}}
