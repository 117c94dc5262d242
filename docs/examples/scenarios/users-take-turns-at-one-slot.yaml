# Users with equal use take turns, so the first to arrive does not keep the only slot.
nodes: [{name: n, resources: {memory: 1G, vcores: 1}}]
apps:
  - {name: ann, user: ann, tasks: [{count: 100, duration: 10s}]}
  - {name: bob, user: bob, at: 1s, tasks: [{count: 100, duration: 10s}]}
  - {name: cy, user: cy, at: 2s, tasks: [{count: 100, duration: 10s}]}

#> 10s bob running=1
#> 20s cy running=1
#> 30s ann running=1
#> 40s bob running=1
