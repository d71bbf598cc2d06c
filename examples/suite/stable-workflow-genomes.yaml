title: The 1000 Genomes workflow
description: A real task graph from WfCommons, with its files and roughly known lengths, on a mixed cluster.
latency: 5ms
network: {link: 100MB/s}
pool:
  - {name: node, count: 12, slots: 4, speed: "uniform(0.6, 1.8)"}
jobs:
  - {name: genomes, workflow: $SHEAF_DATA/workflows/1000genome-chameleon-8ch-250k-001.json, sizes: 0.3}
