# From the Tampere thesis's Table 5.2.3.1: 8.8 s an image, and a start-up of 2.2 s (Techila) or
# 4.2 s (Grid Engine), which give its times at one image a task. Our choice: the slots and the spread.
title: The size of a task
description: 6,000 images at 1, 10, 50 and 100 a task, 30 tasks at a time.
seeds: 5
pool:
  - {name: pc, count: 36, slots: 2, labels: {sequence: 10}}
jobs:
  - {name: images, tasks: 6000, length: "normal(8.8, 2)", sizes: unknown, max-running: 30}
cases:
  - {name: Techila 1, policy: benchmark, replicate: on, jobs: {images: {batch: 1, startup: 2.2}}}
  - {name: Techila 10, policy: benchmark, replicate: on, jobs: {images: {batch: 10, startup: 2.2}}}
  - {name: Techila 50, policy: benchmark, replicate: on, jobs: {images: {batch: 50, startup: 2.2}}}
  - {name: Techila 100, policy: benchmark, replicate: on, jobs: {images: {batch: 100, startup: 2.2}}}
  - {name: Grid Engine 1, policy: sequence, interval: 15s, jobs: {images: {batch: 1, startup: 4.2}}}
  - {name: Grid Engine 10, policy: sequence, interval: 15s, jobs: {images: {batch: 10, startup: 4.2}}}
  - {name: Grid Engine 50, policy: sequence, interval: 15s, jobs: {images: {batch: 50, startup: 4.2}}}
  - {name: Grid Engine 100, policy: sequence, interval: 15s, jobs: {images: {batch: 100, startup: 4.2}}}
