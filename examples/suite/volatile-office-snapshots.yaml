title: Long tasks with snapshots on office PCs
description: Tasks of many hours, submitted at 16:00, outlast the night on PCs with owners and a small server.
start: 7d16h
latency: 5ms
network: {server: 100MB/s}
pool:
  - name: pc
    count: 24
    slots: 2
    speed: uniform(0.6, 1.5)
    owner: {hours: "08:00-18:00", jitter: 1h, present: exponential(90m), away: exponential(30m)}
  - {name: server, slots: 8, speed: 1.2}
jobs:
  - name: simulations
    tasks: 100
    length: uniform(4h, 14h)
    sizes: 0.3
    startup: 5s
    snapshot: {every: 15m, pause: 5s, size: 50MB}
