title: Fast laptops and slow servers
description: About one task a slot, of exactly known length, where the fastest machines leave the most often.
start: 7d10h
latency: 20ms
pool:
  - name: laptop
    count: 12
    slots: 2
    speed: uniform(1.2, 2)
    churn: {up: exponential(90m), down: exponential(1h)}
    notice: 30s
  - name: desktop
    count: 8
    slots: 2
    speed: uniform(0.8, 1.3)
    churn: {up: exponential(20h), down: exponential(2h)}
    notice: 30s
  - {name: server, count: 2, slots: 8, speed: "uniform(0.6, 0.8)"}
jobs:
  - {name: fits, tasks: 45, length: "lognormal(1h, 0.5)", startup: 2s}
