# The last task can be local only if each of the other four takes its second host. The scheduler finds that assignment.
nodes: [{name: n, count: 5}]
apps:
  - {name: a, tasks: [{hosts: [n0, n1], duration: 10s}, {hosts: [n1, n2], duration: 10s}]}
  - {name: b, tasks: [{hosts: [n2, n3], duration: 10s}, {hosts: [n3, n4], duration: 10s}]}
  - {name: c, tasks: [{hosts: [n0], duration: 10s}]}

#> 0s a on=n1,n2
#> 0s b on=n3,n4
#> 0s c on=n0
