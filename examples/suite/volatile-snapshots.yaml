title: Long simulations with snapshots in a classroom
description: Fewer tasks than PCs, each outlasting most stays, with a snapshot every ten minutes.
start: 7d10h
network: {server: 100MB/s}
pool: [{count: 36, speed: "choice(1, 1, 1.8)", churn: {up: "exponential(3h)", down: "exponential(40m)"}, notice: 10s}]
jobs: [{tasks: 24, length: "uniform(4h, 6h)", sizes: unknown, startup: 10s, snapshot: {every: 10m, pause: 5s, size: 50MB}}]
