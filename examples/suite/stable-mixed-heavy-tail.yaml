title: Heavy-tailed tasks on three generations of machines
description: Several tasks a slot, whose lengths span two orders of magnitude and are roughly known.
latency: 5ms
pool:
  - {name: old, count: 6, slots: 4, speed: "uniform(0.5, 0.7)"}
  - {name: middle, count: 3, slots: 8, speed: "uniform(0.9, 1.1)"}
  - {name: new, count: 1, slots: 16, speed: "uniform(1.8, 2.2)"}
jobs:
  - {name: samples, tasks: 500, length: "lognormal(5m, 1.2)", sizes: 0.3, startup: 1s}
