# An ask for three containers gets three, however many hosts it names. They run on those hosts if there is room.
nodes: [{name: n, count: 4, racks: 2, resources: {memory: 1G, vcores: 1}}]
apps:
  - {name: a, tasks: [{count: 3, hosts: [n1, n2, n3, absent], duration: 10s}, {duration: 10s}]}

#> end a granted=4 locality.node=3 locality.rack=0 locality.any=0
#> end all surplus=0 locality.node=3
