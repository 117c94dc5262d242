# Each queue's min is smaller than one container. The node still runs the two containers that fit on it.
nodes: [{name: n, resources: {memory: 20G, vcores: 10}}]
queues: [{name: a, min: 33.3%}, {name: b, min: 33.3%}, {name: c, min: 33.4%}]
apps:
  - {name: a, queue: a, tasks: &work [{count: 3, resources: {vcores: 4}, duration: forever}]}
  - {name: b, queue: b, tasks: *work}
  - {name: c, queue: c, tasks: *work}

#> 0s..120s all running=2 preempted=0
