# If the queues' minimums add up to more than the cluster has, they are scaled down in proportion.
nodes: [{name: n, resources: {memory: 8G, vcores: 8}}]
queues: [{name: a, min: {vcores: 12}}, {name: b, min: {vcores: 4}}]
apps:
  - {name: a, queue: a, tasks: &work [{count: 20, duration: forever}]}
  - {name: b, queue: b, tasks: *work}

#> end a running=6
#> end b running=2
