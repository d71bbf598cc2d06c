# From the Tampere thesis: the task counts, the interval and the mean length with a local
# database (Table 5.2.2.2). Our choice: the slots, and the spread of lengths.
title: Events against a 15 s interval
description: 828 BLAST queries, 30 at a time, with the database already on each PC.
pool:
  - {name: pc, count: 36, slots: 2, labels: {sequence: 10}}
jobs:
  - {name: blast, tasks: 828, length: "normal(16.25, 4)", sizes: unknown, max-running: 30}
cases:
  - {name: Techila, policy: benchmark, replicate: on}
  - {name: Grid Engine, policy: sequence, interval: 15s}
