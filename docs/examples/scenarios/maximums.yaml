# A queue stops at its max, even on an idle cluster. A child's percentage is of its parent's max.
nodes: [{name: n, resources: {memory: 128G, vcores: 16}}]
queues:
  - {name: dev, max: {memory: 64G}}
  - {name: lab, max: 50%, queues: [{name: trial, max: 50%}]}
apps:
  - {name: dev, queue: dev, tasks: [{count: 9, resources: {memory: 16G}, duration: forever}]}
  - {name: trial, queue: trial, tasks: [{count: 9, duration: forever}]}

#> end dev running=4 cause=QUEUE_MAX reason~"root.dev is at its maximum of 64 GiB"
#> end trial running=4
