# From the Cranfield thesis's section 4.6.3: 100 resources, 250 tasks a second, and a volatility
# from 0.1 to 2, measured in mean task lengths. It does not say how that makes resources leave.
# Our choice: the speeds, the lengths, 1,000 arrivals, and that a resource leaves v times in ten
# mean task lengths, for a quarter as long as it stays.
title: The reflective scheduler's rivals on a volatile pool
description: 250 tasks a second arrive at 100 resources that come and go.
policies: [reflective, auto, uda, max-min, sufferage, xsufferage]
seeds: 5
start: 1m
pool:
  - {name: resource, count: 100, speed: "uniform(0.5, 1.5)"}
jobs:
  - {name: task, count: 1000, every: exponential(0.004), length: exponential(0.24)}
cases:
  - {name: v=0.1, pool: {resource: {churn: {up: exponential(24), down: exponential(6)}}}}
  - {name: v=0.5, pool: {resource: {churn: {up: exponential(4.8), down: exponential(1.2)}}}}
  - {name: v=1, pool: {resource: {churn: {up: exponential(2.4), down: exponential(0.6)}}}}
  - {name: v=2, pool: {resource: {churn: {up: exponential(1.2), down: exponential(0.3)}}}}
