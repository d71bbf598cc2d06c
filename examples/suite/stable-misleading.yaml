title: Benchmarks that mislead
description: All machines claim one speed, some are several times slower at this job, and speeds drift.
pool:
  - {name: sound, count: 24, speed: "uniform(0.8, 1.2)", benchmark: 1, vary: {every: 10m, speed: "uniform(0.7, 1.3)"}}
  - {name: swapping, count: 6, speed: "uniform(0.1, 0.3)", benchmark: 1}
jobs: [{tasks: 300, length: "uniform(2m, 10m)", sizes: 0.1}]
