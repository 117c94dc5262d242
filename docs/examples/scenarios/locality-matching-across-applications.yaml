# A task with three possible hosts leaves alone the only host of another application's task.
nodes: [{name: n, count: 3}]
apps:
  - {name: three, tasks: [{hosts: [n0, n1, n2], duration: 10s}]}
  - {name: one, tasks: [{hosts: [n0], duration: 10s}, {hosts: [n2], duration: 10s}]}

#> 0s three on=n1
#> 0s one on=n0,n2
