title: A site with slow links
description: Half the workers fetch at a twentieth of the others' speed, and an earlier job has shown that. Each task has 200 MB of its own.
policies: [auto, xsufferage, sufferage, fcfs]
seeds: 10
network: {server: 1GB/s, link: 100MB/s}
pool:
  - {name: annex, count: 10, link: 5MB/s, labels: {site: annex}}
  - {name: main, count: 10, labels: {site: main}}
jobs:
  - {name: earlier, tasks: 20, length: 10s, task-input: 20MB}
  - {name: convert, at: 1m, tasks: 60, length: "lognormal(10s, 0.3)", task-input: 200MB}
