title: Office PCs before dawn
description: A job begins at four, on PCs whose owners come at about eight and on a few servers.
start: 7d4h
pool:
  - {name: desk, count: 40, speed: "uniform(0.8, 1.4)", owner: {hours: 08:00-18:00, jitter: 45m, present: "exponential(3h)", away: "exponential(30m)"}}
  - {name: server, count: 4, slots: 4}
jobs: [{tasks: 260, length: "uniform(10m, 2h)", sizes: 0.1}]
