# Another task ends during the grace period and frees enough room, so the container that was warned keeps running.
nodes: [{name: n, resources: {memory: 4G, vcores: 4}}]
queues: [{name: prod, min: 25%}, {name: dev}]
apps:
  - {name: brief, queue: dev, tasks: [{duration: 20s}]}
  - {name: long, queue: dev, at: 1s, tasks: [{count: 3, duration: forever}]}
  - {name: prod, queue: prod, at: 10s, tasks: [{duration: forever}]}

#> 11s long notices=1
#> end prod started_s=20
#> end long running=3 preempted=0 notices=0
