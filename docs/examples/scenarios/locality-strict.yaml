# A strict ask waits for its hosts or racks as long as it takes, even while other nodes are idle. n1 and n4 are in rack r1.
nodes: [{name: n, count: 6, racks: 3}]
apps:
  - {name: node, tasks: [{count: 2, hosts: [n0], strict: node, duration: 1m}]}
  - {name: rack, tasks: [{count: 3, racks: [r1], strict: rack, duration: 1m}]}
  - {name: absent, tasks: [{hosts: [late0], strict: node, duration: 1m}]}
events:
  - {at: 5m, add_nodes: [{name: late}]}

#> 0s..59s node on=n0
#> 0s..59s rack on=n1,n4
#> 299s absent granted=0
#> end node finished_s=120 locality.node=2
#> end rack finished_s=120 locality.rack=3
#> end absent started_s=300 locality.node=1
