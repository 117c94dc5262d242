# With preemption off, a queue below its min only goes first when room becomes free.
nodes: [{name: n, resources: {memory: 4G, vcores: 4}}]
preemption: none
queues: [{name: prod, min: 75%}, {name: dev, weight: 10}]
apps:
  - {name: dev, queue: dev, tasks: [{count: 20, duration: 60s}]}
  - {name: prod, queue: prod, at: 10s, tasks: [{count: 20, duration: 60s}]}

#> 60s prod running=3 started_s=60
#> end all preempted=0
