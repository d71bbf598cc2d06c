title: Home computers, from a real trace
description: 200 Skype hosts with their daily rhythm, and tasks of hours whose sizes are roughly known.
start: 10d
pool: [{availability: $SHEAF_DATA/availability/skype.csv, first: 200, speed: "uniform(0.7, 1.3)"}]
jobs: [{tasks: 600, length: "lognormal(90m, 0.6)", sizes: 0.3}]
