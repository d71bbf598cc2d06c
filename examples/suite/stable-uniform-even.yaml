title: A parameter sweep on a cluster
description: Equal machines that stay, and many tasks of nearly one length.
pool: [{count: 16, slots: 4}]
jobs: [{tasks: 1000, length: "normal(5m, 15s)", sizes: unknown, startup: 1s}]
