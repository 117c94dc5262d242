# Freed room goes first to asks that name that node. But an ask that names no host is passed only by asks
# that are up to a minute newer, so it does not starve.
nodes: [{name: n}]
apps:
  - {name: holder, tasks: [{duration: 10s}]}
  - {name: anywhere, at: 1s, tasks: [{duration: 10s}]}
  - {name: near, at: 2s, count: 50, every: 8s, tasks: [{hosts: [n0], duration: 10s}]}

#> 89s anywhere running=0
#> 90s anywhere on=n0
