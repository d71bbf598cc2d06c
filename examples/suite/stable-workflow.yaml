title: A genomics workflow on mixed machines
description: A real task graph from WfCommons, with its data crossing a network.
network: {link: 100MB/s}
pool: [{count: 12, slots: 2, speed: "lognormal(1, 0.5)"}]
jobs: [{workflow: $SHEAF_DATA/workflows/epigenomics-chameleon-hep-2seq-50k-001.json, sizes: 0.2}]
