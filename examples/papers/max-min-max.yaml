title: Max-Min-Max
description: The five applications of Sathia Bhama et al.'s example, on one processor.
policies: [fcfs, max-min-max]
pool:
  - {count: 1}
jobs:
  - {name: a, length: 10}
  - {name: b, length: 29}
  - {name: c, length: 3}
  - {name: d, length: 7}
  - {name: e, length: 12}
