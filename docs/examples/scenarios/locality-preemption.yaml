# A task that may preempt does so on its preferred host, even if another node has a newer container to preempt.
nodes: [{name: n, count: 3, resources: {memory: 1G, vcores: 1}}]
queues: [{name: a}, {name: b, min: 50%}]
apps:
  - {name: hog, queue: a, tasks: [{count: 3, duration: forever}]}
  - {name: owed, queue: b, at: 10s, tasks: [{hosts: [n1], duration: 10s}]}

#> 30s owed on=n1
