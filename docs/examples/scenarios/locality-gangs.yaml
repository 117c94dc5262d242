# A gang fills its preferred hosts before it uses others. If it has a choice, it avoids another task's only host.
nodes: [{name: n, count: 5, resources: {memory: 2G, vcores: 2}}]
apps:
  - {name: near, tasks: [{count: 2, gang: true, hosts: [n4], duration: 10s}]}
  - {name: choosy, tasks: [{count: 2, gang: true, hosts: [n0, n3], duration: 10s}]}
  - {name: anywhere, tasks: [{count: 2, gang: true, duration: 10s}]}
  - {name: pinned, tasks: [{count: 2, hosts: [n0], duration: 10s}, {count: 2, hosts: [n1], duration: 10s}]}

#> 0s near on=n4,n4
#> 0s choosy on=n3,n3
#> 0s anywhere on=n2,n2
#> 0s pinned on=n0,n0,n1,n1
