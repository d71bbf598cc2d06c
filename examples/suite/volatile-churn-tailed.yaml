title: Uneven tasks on flighty, mixed machines
description: Mixed machines, some much flightier than others, and heavy-tailed tasks of roughly known size.
start: 7d
pool:
  - {name: steady, count: 10, speed: "lognormal(1, 0.4)", churn: {up: "exponential(12h)", down: "exponential(1h)"}}
  - {name: flighty, count: 40, speed: "lognormal(1, 0.4)", churn: {up: "exponential(1h)", down: "exponential(20m)"}}
jobs: [{tasks: 500, length: "lognormal(8m, 1)", sizes: 0.3}]
