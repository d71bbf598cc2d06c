title: Laptops that come and go
description: Equal machines, some much flightier than others, and tasks of nearly one length.
start: 7d
pool:
  - {name: docked, count: 20, churn: {up: "exponential(8h)", down: "exponential(1h)"}}
  - {name: roaming, count: 30, churn: {up: "exponential(45m)", down: "exponential(30m)"}}
jobs: [{tasks: 200, length: "normal(30m, 2m)", sizes: unknown}]
