# A fair queue is divided among users first, so Ann's four applications together get as much as Bob's one.
nodes: [{name: n, resources: {memory: 8G, vcores: 8}}]
apps:
  - {name: ann, user: ann, count: 4, tasks: [{count: 100, duration: 10s}]}
  - {name: bob, user: bob, at: 1s, tasks: [{count: 100, duration: 10s}]}

#> 5s ann0 why~"bob goes first: ann has a share of 50% of the queue and uses 100% of the cluster"
#> 10s..60s bob running=4
#> 10s..60s ann* running=1
