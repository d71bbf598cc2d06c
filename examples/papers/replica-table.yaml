title: Task replication on four processors
description: Seven equal tasks on the speeds of Kiran, Maheswaran, Shyam and Narayanasamy's Table 3.
policies: [fcfs, replica]
jobs:
  - {tasks: 7, length: 20}
pool:
  - speeds: |
      time,p1,p2,p3,p4
      0,3,1,1,1
      1,2,3,1,1
      2,3,8,1,4
      3,2,4,0,4
      4,2,8,1,3
      5,3,2,1,5
      6,3,2,1,4
      7,1,2,1,4
      8,2,5,1,1
      9,0,3,0,2
      10,3,1,0,4
      11,3,1,0,1
      12,2,1,0,4
      13,3,6,0,3
      14,2,3,0,4
      15,3,6,1,3
      16,1,4,1,5
      17,1,2,1,2
      18,4,8,0,2
      19,0,1,1,1
      20,4,2,0,5
      21,2,3,0,2
      22,2,5,0,1
      23,2,7,1,2
      24,1,7,0,4
      25,4,6,1,1
      26,1,7,1,5
      27,3,6,0,1
      28,1,2,1,5
      29,2,7,1,3
      30,2,4,1,1
      31,1,1,1,4
