# Kiran et al.'s bound holds under any speeds. These speeds and the length are our choice.
title: The bound on replication's TPCC
description: 1,000 equal tasks on m processors whose speeds keep changing.
policies: [fcfs, replica]
pool:
  - {name: p, vary: {every: exponential(5), speed: "uniform(0, 8)"}}
jobs:
  - {tasks: 1000, length: 20}
cases:
  - {name: m=4, pool: {p: {count: 4}}}
  - {name: m=8, pool: {p: {count: 8}}}
  - {name: m=16, pool: {p: {count: 16}}}
  - {name: m=32, pool: {p: {count: 32}}}
