# A gang that fits within its queue's min preempts for all its members at once. A larger gang preempts nothing.
nodes: [{name: n, count: 4, resources: {memory: 2G, vcores: 2}}]
queues: [{name: prod, min: 50%}, {name: dev}]
apps:
  - {name: dev, queue: dev, tasks: [{count: 8, duration: forever}]}
  - {name: five, queue: prod, at: 10s, max_lifetime: 60s, tasks: [{count: 5, gang: true, duration: forever}]}
  - {name: four, queue: prod, at: 100s, tasks: [{count: 4, gang: true, duration: forever}]}

#> 99s dev preempted=0
#> end four running=4 started_s=116
#> end dev preempted=4
