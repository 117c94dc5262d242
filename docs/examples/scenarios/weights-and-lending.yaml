# dev fills the cluster while prod is idle. Once both have work, freed room is split three to one.
nodes: [{name: n, count: 2, resources: {memory: 8G, vcores: 8}}]
queues: [{name: prod, weight: 3}, {name: dev}]
apps:
  - {name: dev, queue: dev, tasks: [{count: 100, duration: 30s}]}
  - {name: prod, queue: prod, at: 10s, tasks: [{count: 24, duration: 30s}]}

#> 10s dev running=16
#> 30s..89s prod running=12
#> 30s dev running=4
#> 90s dev running=16
