title: Three generations of servers, heavily loaded
description: Mixed machines that stay, and many uneven tasks of known size.
pool:
  - {name: old, count: 12, slots: 2, speed: "uniform(0.4, 0.6)"}
  - {name: middle, count: 6, slots: 4, speed: "uniform(0.9, 1.1)"}
  - {name: new, count: 2, slots: 8, speed: 2.2}
jobs: [{tasks: 1500, length: "lognormal(3m, 1)"}]
