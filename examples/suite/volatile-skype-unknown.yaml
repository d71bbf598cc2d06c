title: Volunteers' PCs
description: Tasks of a few hours and unknown length on 150 hosts of the Skype availability trace.
start: 7d12h
latency: 100ms
pool:
  - {name: host, availability: $SHEAF_DATA/availability/skype.csv, first: 150, speed: "lognormal(1, 0.4)", notice: 1m}
jobs:
  - {name: units, tasks: 400, length: "lognormal(2h, 0.5)", sizes: unknown, startup: 5s}
