# A priority counts against other users up to max_priority. Any higher priority counts as max_priority.
max_priority: 2
nodes: [{name: n, resources: {memory: 4G, vcores: 4}}]
apps:
  - {name: ann, user: ann, priority: 1, tasks: [{count: 100, duration: 10s}]}
  - {name: bob, user: bob, at: 1s, priority: 2, tasks: [{count: 100, duration: 10s}]}
  - {name: cy, user: cy, at: 15s, priority: 99, tasks: [{count: 100, duration: 10s}]}

#> 10s bob running=4
#> 20s bob running=2
#> 20s cy running=2
