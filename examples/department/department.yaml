title: A department's cluster and offices
description: >
  Three groups with shares of 1, 2 and 4 keep 96 CPUs busy for a day: with a sweep of short tasks, with
  licensed solvers, and with MPI runs of 16 CPUs among long serial tasks.
policies: [fair-share, gridengine, techila, fifo]
seeds: 5

# A server takes the same keys from a file of their own, as does `config: FILE` here.
config:
  resources: {solver: 6}
  groups:
    cluster: {workers: "node-*"}
    offices: {workers: "desk-*"}
  policy-groups:
    polite: {groups: offices, on-owner: suspend, suspend-for: 15m}
  queues:
    batch: {groups: cluster, sequence: 1}
    spare: {groups: offices, sequence: 2, time-limit: 30m}
  users:
    biology: {shares: 1}
    chemistry: {shares: 2}
    physics: {shares: 4}

pool:
  - {name: node, count: 8, slots: 8}
  - name: desk
    count: 8
    slots: 4
    speed: uniform(0.6, 1)
    owner: {hours: 08:00-18:00, present: exponential(1h), away: exponential(1h)}

jobs:
  - {name: sweep, user: biology, tasks: 4000, length: uniform(2m, 8m), time-limit: 30m}
  - {name: solve, user: chemistry, tasks: 100, length: uniform(20m, 40m), resources: {solver: 1}}
  - {name: screen, user: chemistry, tasks: 3000, length: uniform(5m, 15m), time-limit: 30m}
  - {name: lattice, user: physics, count: 10, every: 90m, length: uniform(30m, 1h), nodes: 2, cpus: 8, deadline: 3h}
  - {name: events, user: physics, tasks: 1500, length: uniform(20m, 1h), queue: batch}
