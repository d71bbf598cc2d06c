title: A task graph on a classroom's nights
description: Six stages of exactly known tasks begin at 03:00, on a small unsteady cluster and on PCs that leave at 07:00.
start: 7d3h
latency: 5ms
network: {link: 100MB/s}
pool:
  - {name: classroom, count: 20, slots: 2, speed: "uniform(1, 1.6)", hours: "19:00-07:00", jitter: 20m, notice: 30s}
  - name: cluster
    count: 4
    slots: 4
    speed: uniform(0.7, 1)
    churn: {up: exponential(2d), down: exponential(1h)}
    notice: 30s
jobs:
  - {name: stages, length: "lognormal(30m, 0.6)", layers: {count: 6, width: 50, parents: 2, data: 50MB}, startup: 2s}
