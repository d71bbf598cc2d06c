title: Few short tasks, and a huge input on one worker
description: Bringing the 50 GB to another worker takes longer than running all 16 tasks where it is.
policies: [auto, xsufferage, sufferage, fcfs]
seeds: 10
network: {server: 100MB/s, link: 100MB/s}
inputs: {archive: 50GB}
pool:
  - {name: pc, count: 7, slots: 2}
  - {name: holder, slots: 2, cached: [archive]}
jobs:
  - {name: query, tasks: 16, length: "lognormal(10s, 0.3)", input: archive}
cases:
  - {name: known lengths}
  - {name: unknown lengths, jobs: {query: {sizes: unknown}}}
