title: Office PCs by day
description: A sweep of unknown lengths is submitted at 09:00, and a task moves away whenever its PC's owner returns.
start: 7d9h
latency: 5ms
pool:
  - name: pc
    count: 30
    slots: 2
    speed: uniform(0.6, 1.5)
    owner: {hours: "08:00-18:00", jitter: 1h, present: exponential(50m), away: exponential(40m)}
jobs:
  - {name: sweep, tasks: 400, length: "lognormal(15m, 0.6)", sizes: unknown, startup: 2s}
