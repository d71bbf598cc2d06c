title: HEFT's example
description: The ten tasks and three processors of Topcuoglu, Hariri and Wu (2002).
policies: [heft, fcfs]
network: {link: 1B/s, push: on}
pool:
  - {name: p, count: 3}
jobs:
  - graph:
      - {name: t1, times: [14, 16, 9]}
      - {name: t2, times: [13, 19, 18], after: {t1: 18B}}
      - {name: t3, times: [11, 13, 19], after: {t1: 12B}}
      - {name: t4, times: [13, 8, 17], after: {t1: 9B}}
      - {name: t5, times: [12, 13, 10], after: {t1: 11B}}
      - {name: t6, times: [13, 16, 9], after: {t1: 14B}}
      - {name: t7, times: [7, 15, 11], after: {t3: 23B}}
      - {name: t8, times: [5, 11, 14], after: {t2: 19B, t4: 27B, t6: 15B}}
      - {name: t9, times: [18, 12, 20], after: {t2: 16B, t4: 23B, t5: 13B}}
      - {name: t10, times: [21, 7, 16], after: {t7: 17B, t8: 11B, t9: 13B}}
