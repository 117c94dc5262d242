# By default a queue preempts only up to its min, not its fair share. Victims are warned after 1 s, and stopped 15 s later.
nodes: [{name: n, resources: {memory: 8G, vcores: 8}}]
queues: [{name: prod, min: 25%}, {name: dev}]
apps:
  - {name: dev, queue: dev, tasks: [{count: 8, duration: forever}]}
  - {name: prod, queue: prod, at: 10s, tasks: [{count: 8, duration: forever}]}

#> 11s..25s dev running=8 notices=2
#> end dev running=6 preempted=2
#> end prod running=2 started_s=26
