# Containers are spread over the nodes, unless their application sets pack.
nodes: [{name: n, count: 4, resources: {memory: 8G, vcores: 8}}]
apps:
  - {name: spread, tasks: [{count: 4, duration: forever}]}
  - {name: packed, at: 1s, pack: true, tasks: [{count: 4, duration: forever}]}

#> end spread nodes=4
#> end packed nodes=1 running=4
