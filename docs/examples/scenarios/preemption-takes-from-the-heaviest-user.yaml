# In the queue that must give room back, the user who holds the most loses containers first, whatever her priority.
preemption: fair
preemption_grace: 0s
queues: [{name: a}, {name: b}]
nodes: [{name: n, resources: {memory: 8G, vcores: 8}}]
apps:
  - {name: ann, user: ann, queue: a, priority: 9, tasks: [{count: 6, duration: forever}]}
  - {name: bob, user: bob, queue: a, at: 1s, tasks: [{count: 2, duration: forever}]}
  - {name: cy, user: cy, queue: b, at: 5s, tasks: [{count: 4, duration: forever}]}

#> 10s ann running=2
#> 10s bob running=2
#> 10s cy running=4
