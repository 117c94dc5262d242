# Every task prefers n1, and each node is in its own rack. With the default waits, tasks still spread to the idle nodes.
nodes: [{name: n, count: 10, racks: 10, resources: {memory: 2G, vcores: 2}}]
apps:
  - {name: a, tasks: [{count: 100, hosts: [n1], duration: 2s}]}

#> 1s a running=2 cause=LOCALITY
#> 5s..11s a running=20
#> end a state=FINISHED granted=100 finished_s<=20
