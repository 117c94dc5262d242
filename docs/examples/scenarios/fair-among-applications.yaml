# With fair_apps, every application gets an equal share, so ann's four get four times as much as bob's one.
# With a high max_priority, any user can go first by setting a priority.
max_priority: 2147483647
queues: [{name: default, policy: fair_apps}]
nodes: [{name: n, resources: {memory: 10G, vcores: 10}}]
apps:
  - {name: ann, user: ann, count: 4, tasks: [{count: 100, duration: 10s}]}
  - {name: bob, user: bob, at: 1s, tasks: [{count: 100, duration: 10s}]}
  - {name: cy, user: cy, at: 35s, priority: 1000000, tasks: [{count: 100, duration: 10s}]}

#> 10s..39s ann* running=2
#> 10s..39s bob running=2
#> 40s..60s cy running=10
