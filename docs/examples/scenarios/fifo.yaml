# Under fifo the older application gets all that it wants first.
nodes: [{name: n, resources: {memory: 4G, vcores: 4}}]
queues: [{name: default, policy: fifo}]
apps:
  - {name: a, count: 2, tasks: [{count: 6, duration: 10s}]}

#> 0s a0 running=4
#> 10s a* running=2
#> end a0 finished_s=20
#> end a1 finished_s=30
