title: Spot instances, from a real trace
description: AWS spot machines, which leave a zone at a time, and tasks of about half an hour.
start: 14d
pool: [{availability: $SHEAF_DATA/availability/spot.csv}]
jobs: [{tasks: 300, length: "lognormal(30m, 0.5)", sizes: unknown}]
