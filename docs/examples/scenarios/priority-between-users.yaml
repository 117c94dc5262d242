# An ordinary user's priority orders her own applications, but counts against other users only up to max_priority.
# A priority that an admin sets counts in full.
queues: [{name: default, admin: [boss]}]
nodes: [{name: n, resources: {memory: 4G, vcores: 4}}]
apps:
  - {name: slow, user: ann, tasks: [{count: 100, duration: 10s}]}
  - {name: urgent, user: ann, at: 1s, priority: 1000000, tasks: [{count: 100, duration: 10s}]}
  - {name: bob, user: bob, at: 2s, tasks: [{count: 100, duration: 10s}]}
  - {name: boss, user: boss, at: 25s, priority: 5, tasks: [{count: 8, duration: 10s}]}
events:
  - {at: 55s, priority: {app: urgent, to: 1000000}} # an admin confirms it

#> 5s urgent why~"its priority of 1000000 counts as 0 against other users"
#> 10s..29s urgent running=2
#> 29s bob running=2
#> 30s boss running=4
#> 30s bob why~"of boss goes first by its priority of 5 against 0"
#> 50s bob running=2
#> 60s urgent running=4
