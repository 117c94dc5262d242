# An ask for three gets three containers, however many hosts it names. Those that fit go on its hosts.
nodes: [{name: n, count: 4, racks: 2, resources: {memory: 1G, vcores: 1}}]
apps:
  - {name: a, tasks: [{count: 3, hosts: [n1, n2, n3, absent], duration: 10s}, {duration: 10s}]}

#> end a granted=4 locality.node=3 locality.rack=0 locality.any=0
#> end all surplus=0 locality.node=3
