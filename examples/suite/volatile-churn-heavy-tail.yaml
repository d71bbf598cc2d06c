title: Heavy-tailed tasks on equal machines that come and go
description: Many tasks, a few of them very long and all roughly known, on preemptible machines of one type.
start: 7d
latency: 20ms
pool:
  - name: vm
    count: 16
    slots: 4
    churn: {up: exponential(6h), down: exponential(30m)}
    notice: 30s
jobs:
  - {name: search, tasks: 800, length: "lognormal(5m, 1.1)", sizes: 0.5, startup: 2s}
