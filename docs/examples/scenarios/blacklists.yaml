# A master blacklists a node and a rack, so its tasks avoid them. Later it clears the list.
nodes: [{name: n, count: 4, racks: 2, resources: {memory: 1G, vcores: 1}}]
apps:
  - {name: a, blacklist: {hosts: [n0], racks: [r1]}, tasks: [{count: 4, duration: forever}]}
events:
  - {at: 10s, blacklist: {app: a}}

#> 0s a on=n2 reason~"3 are blacklisted"
#> 10s a running=4
