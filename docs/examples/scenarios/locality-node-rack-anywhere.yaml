# An ask waits 4 s for its host, then 1 s for that host's rack, and then takes any node. n0 and n2 are in rack r0.
nodes: [{name: n, count: 4, racks: 2}]
apps:
  - {name: a, tasks: [{count: 3, hosts: [n0], duration: 1m}]}

#> 0s..3s a on=n0 cause=LOCALITY
#> 3999ms a on=n0
#> 4s a on=n0,n2 cause=LOCALITY
#> 4999ms a on=n0,n2
#> 5s a running=3 locality.node=1 locality.rack=1 locality.any=1
