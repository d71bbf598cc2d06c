title: Shared machines whose speeds vary
description: Virtual machines that neighbours slow down for a while, with three tasks a slot of roughly known length.
latency: 20ms
pool:
  - name: vm
    count: 24
    slots: 2
    benchmark: 1
    vary: {every: exponential(30m), speed: "choice(1, 1, 1, 0.8, 0.5, 0.15)"}
jobs:
  - {name: render, tasks: 150, length: "lognormal(15m, 0.5)", sizes: 0.2, startup: 2s}
