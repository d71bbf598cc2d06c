# From the Tampere thesis: the task counts, the interval, the database's size and the mean length
# with a local database (Tables 5.2.2.1 and 5.2.2.2). Our choice: the slots, the spread of lengths,
# and the network, for which it gives no figure: 100 Mbit/s to each PC, and 1 Gbit/s at the server.
# NFS counts as each PC reading the database once from the server.
title: Events against a 15 s interval, and peers against NFS
description: 828 BLAST queries, 30 at a time, on a database of 714 MB.
network: {server: 125MB/s, link: 12.5MB/s}
inputs: {proteins: 714MB}
pool:
  - {name: pc, count: 36, slots: 2, labels: {sequence: 10}}
jobs:
  - {name: blast, tasks: 828, length: "normal(16.25, 4)", sizes: unknown, max-running: 30, input: proteins}
cases:
  - {name: Techila local, policy: benchmark, replicate: on, pool: {pc: {cached: [proteins]}}}
  - {name: Techila peers, policy: benchmark, replicate: on}
  - {name: Grid Engine local, policy: sequence, interval: 15s, pool: {pc: {cached: [proteins]}}}
  - {name: Grid Engine NFS, policy: sequence, interval: 15s, network: {peers: off}}
