# From the Tampere thesis: the scores (Table 5.1.2.1, over 2200), sequence numbers, interval and
# task counts. Our choice: the slots, the lengths, the snapshots, and speeds that follow the scores.
title: Techila and Grid Engine on a mixed cluster
description: 60 long tasks, 30 at a time, where the sequence numbers put the slow nodes first.
pool:
  - name: old
    count: 13
    slots: 4
    speed: [0.564, 0.564, 0.564, 0.559, 0.564, 0.559, 0.591, 0.586, 0.568, 0.514, 0.586, 0.586, 0.586]
    labels: {sequence: 0}
  - {name: new, count: 5, slots: 8, labels: {sequence: 5}}
jobs:
  - {name: grn, tasks: 60, length: "normal(270m, 25m)", sizes: unknown, max-running: 30}
cases:
  - {name: Techila, policy: benchmark, replicate: on}
  - name: Techila with snapshots
    policy: benchmark
    replicate: on
    jobs: {grn: {snapshot: {every: 10m, pause: 5s, size: 1MB}}}
  - {name: Grid Engine, policy: sequence, interval: 15s}
