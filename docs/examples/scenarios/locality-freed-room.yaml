# Freed room goes first to an ask that names that node, even if an older ask would take any node.
nodes: [{name: n, count: 2}]
apps:
  - {name: holder, tasks: [{hosts: [n0], duration: 10s}, {hosts: [n1], duration: 20s}]}
  - {name: anywhere, at: 1s, tasks: [{duration: 1m}]}
  - {name: wants-n0, at: 2s, tasks: [{hosts: [n0], duration: 1m}]}

#> 10s wants-n0 on=n0
#> 10s anywhere running=0
#> 20s anywhere on=n1
