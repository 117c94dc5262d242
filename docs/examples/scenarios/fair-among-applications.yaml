# With fair_apps each application gets as much as any other, and with a high max_priority anybody may go first.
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
