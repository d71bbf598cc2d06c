title: Spot machines in nine zones
description: Even tasks with snapshots on the AWS spot availability trace, beside one machine that stays.
start: 7d
latency: 50ms
network: {server: 100MB/s}
pool:
  - {name: spot, availability: $SHEAF_DATA/availability/spot.csv, slots: 4, speed: "uniform(0.9, 1.3)", notice: 30s}
  - {name: reserved, slots: 4}
jobs:
  - name: training
    tasks: 200
    length: normal(2h, 15m)
    sizes: 0.1
    startup: 30s
    snapshot: {every: 20m, pause: 10s, size: 200MB}
