# Strict tasks are matched too: one with a choice does not take another's only host.
nodes: [{name: n, count: 2}]
apps:
  - {name: two, tasks: [{hosts: [n0, n1], strict: node, duration: 10s}]}
  - {name: one, tasks: [{hosts: [n0], strict: node, duration: 10s}]}

#> 0s two on=n1
#> 0s one on=n0
