title: A few long tasks on a mixed pool
description: Fewer tasks than slots, of exactly known length, on machines up to five times apart in speed.
latency: 5ms
pool:
  - {name: node, count: 16, slots: 4, speed: "uniform(0.4, 2)"}
jobs:
  - {name: models, tasks: 48, length: "uniform(30m, 3h)", startup: 1s}
