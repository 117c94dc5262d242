# A hot node does not idle the cluster with the default waits either, though each node is in a rack of its own.
nodes: [{name: n, count: 10, racks: 10, resources: {memory: 2G, vcores: 2}}]
apps:
  - {name: a, tasks: [{count: 100, hosts: [n1], duration: 2s}]}

#> 1s a running=2 cause=LOCALITY
#> 5s..11s a running=20
#> end a state=FINISHED granted=100 finished_s<=20
