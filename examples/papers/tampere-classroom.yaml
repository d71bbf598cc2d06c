# From the Tampere thesis: 36 equal PCs, in use 4.25% of the time (Table 5.1.3.1), the interval
# and the task counts. Our choice: the slots, the lengths, the snapshots, the start, and visits
# of an hour, at any time of day, as often as gives that share.
title: Techila and Grid Engine in a classroom
description: 60 long tasks, 30 at a time, on PCs that students sit down at.
start: 1d
pool:
  - name: pc
    count: 36
    slots: 2
    labels: {sequence: 10}
    owner: {present: exponential(1h), away: exponential(1352m)}
jobs:
  - {name: grn, tasks: 60, length: "normal(270m, 25m)", sizes: unknown, max-running: 30}
cases:
  - {name: Techila, policy: benchmark, replicate: on}
  - name: Techila with snapshots
    policy: benchmark
    replicate: on
    jobs: {grn: {snapshot: {every: 10m, pause: 5s, size: 1MB}}}
  - {name: Grid Engine, policy: sequence, interval: 15s, pool: {pc: {owner: {reaction: suspend}}}}
