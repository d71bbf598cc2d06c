title: Searches of unknown length on mixed machines
description: Mixed machines that stay, and heavy-tailed tasks of which nothing is known.
pool: [{count: 24, slots: 2, speed: "lognormal(1, 0.5)"}]
jobs: [{tasks: 500, length: "pareto(1m, 1.8)", sizes: unknown}]
