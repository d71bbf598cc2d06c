# The paper gives no numbers: all of these are our choice. The three classes of node are
# closer in speed than their names say, so that one task on a slow node does not decide a run.
title: MidSFN and its baselines
description: Random task graphs whose tasks ask for powers, on three classes of node.
policies: [midsfn, pf, lsfn, ssfn, fcfs]
seeds: 100
pool:
  - {name: mflops, count: 4, speed: "uniform(0.8, 1.2)"}
  - {name: gflops, count: 4, speed: "uniform(1.6, 2.4)"}
  - {name: tflops, count: 4, speed: "uniform(3.2, 4.8)"}
jobs:
  - {length: "uniform(10, 100)", power: "uniform(1, 4)", layers: {count: 5, width: 30, parents: 2}}
