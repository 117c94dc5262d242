# If a master releases a container as soon as it is warned, the waiting task need not wait for the grace period.
nodes: [{name: n, resources: {memory: 4G, vcores: 4}}]
queues: [{name: prod, min: 50%}, {name: dev}]
apps:
  - {name: dev, queue: dev, yield: true, tasks: [{count: 4, duration: 60s}]}
  - {name: prod, queue: prod, at: 10s, tasks: [{count: 2, duration: 5s}]}

#> end prod started_s=11
#> end dev state=FINISHED preempted=2 succeeded=4 finished_s=76
