# From the Cranfield thesis's section 4.6.2: the arrival rates and the numbers of resources (it
# also has 5 and 15). It gives no service rates. Our choice: the speeds, 1,000 arrivals, and a
# mean length that keeps 100 resources 75% busy at 2,500 tasks a second.
title: The reflective scheduler's rivals on a stable pool
description: Tasks arrive at random, 250 or 2,500 a second, at 10, 50 or 100 resources.
policies: [reflective, auto, uda, max-min, sufferage, xsufferage]
seeds: 5
pool:
  - {name: resource, speed: "uniform(0.5, 1.5)"}
jobs:
  - {name: task, count: 1000, length: exponential(0.03)}
cases:
  - {name: 250/s on 10, pool: {resource: {count: 10}}, jobs: {task: {every: exponential(0.004)}}}
  - {name: 250/s on 50, pool: {resource: {count: 50}}, jobs: {task: {every: exponential(0.004)}}}
  - {name: 250/s on 100, pool: {resource: {count: 100}}, jobs: {task: {every: exponential(0.004)}}}
  - {name: 2500/s on 10, pool: {resource: {count: 10}}, jobs: {task: {every: exponential(0.0004)}}}
  - {name: 2500/s on 50, pool: {resource: {count: 50}}, jobs: {task: {every: exponential(0.0004)}}}
  - {name: 2500/s on 100, pool: {resource: {count: 100}}, jobs: {task: {every: exponential(0.0004)}}}
