# A stream of younger asks that want the node goes ahead of one that names no place, but only a minute's worth.
nodes: [{name: n}]
apps:
  - {name: holder, tasks: [{duration: 10s}]}
  - {name: anywhere, at: 1s, tasks: [{duration: 10s}]}
  - {name: near, at: 2s, count: 50, every: 8s, tasks: [{hosts: [n0], duration: 10s}]}

#> 89s anywhere running=0
#> 90s anywhere on=n0
