title: A group's afternoon
description: A stream of middling jobs on mixed machines, at about two thirds of their power.
pool: [{count: 16, slots: 2, speed: "uniform(0.5, 1.5)"}]
jobs: [{count: 20, every: "exponential(8m)", tasks: 60, length: "lognormal(2m, 0.8)", sizes: 0.3}]
