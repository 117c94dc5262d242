# Every task prefers n1, which alone would take 100 s to run them all. So tasks stop waiting, and use the other nine nodes.
nodes: [{name: n, count: 10, resources: {memory: 2G, vcores: 2}}]
locality_wait: {node: 2s, rack: 1s}
apps:
  - {name: a, tasks: [{count: 100, hosts: [n1], duration: 2s}]}

#> 1s a running=2 cause=LOCALITY
#> 3s..9s a running=20
#> end a state=FINISHED granted=100 finished_s<=20
