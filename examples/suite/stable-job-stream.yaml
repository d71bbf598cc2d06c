title: A day of a group's jobs
description: Short sweeps, long runs and four-CPU tasks arrive at random, and keep a mixed cluster about 80% busy.
latency: 5ms
pool:
  - {name: old, count: 4, slots: 8, speed: "uniform(0.7, 0.9)"}
  - {name: new, count: 2, slots: 16, speed: "uniform(1.2, 1.6)"}
jobs:
  - {name: sweep, count: 24, every: exponential(20m), tasks: 60, length: "lognormal(6m, 0.8)", sizes: unknown, startup: 1s}
  - {name: long, count: 8, every: exponential(1h), tasks: 12, length: "uniform(30m, 90m)", sizes: 0.3, startup: 1s}
  - {name: threaded, count: 8, every: exponential(1h), tasks: 6, cpus: 4, length: "uniform(20m, 40m)", sizes: 0.3, startup: 1s}
