title: A few long tasks on mixed machines
description: Mixed machines that stay, and hardly more tasks than slots, of known size.
pool: [{count: 24, slots: 2, speed: "lognormal(1, 0.5)"}]
jobs: [{tasks: 60, length: "uniform(10m, 2h)"}]
