# A strict task with two possible hosts leaves alone the only host of another strict task.
nodes: [{name: n, count: 2}]
apps:
  - {name: two, tasks: [{hosts: [n0, n1], strict: node, duration: 10s}]}
  - {name: one, tasks: [{hosts: [n0], strict: node, duration: 10s}]}

#> 0s two on=n1
#> 0s one on=n0
