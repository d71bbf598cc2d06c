title: Files of many sizes on a cluster
description: Equal machines that stay, and heavy-tailed tasks whose sizes are roughly known.
pool: [{count: 16, slots: 4}]
jobs: [{tasks: 800, length: "lognormal(2m, 1.2)", sizes: 0.3, startup: 1s}]
