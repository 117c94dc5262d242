# When queues have equal shares, freed room goes to the ask that names that node, unless its own queue has an
# application of higher priority waiting.
nodes: [{name: n, count: 3}]
queues: [{name: a}, {name: b}, {name: c}, {name: d}]
apps:
  - {name: holder, queue: d, tasks: [{hosts: [n0], duration: 10s}, {hosts: [n1], duration: 20s}, {hosts: [n2], duration: 1h}]}
  - {name: anywhere, queue: a, at: 1s, tasks: [{duration: 1m}]}
  - {name: wants-n0, queue: b, at: 2s, tasks: [{hosts: [n0], duration: 1m}]}
  - {name: wants-n1, queue: c, at: 2s, tasks: [{hosts: [n1], duration: 1m}]}
  - {name: urgent, queue: c, at: 2s, priority: 1, tasks: [{duration: 1m}]}

#> 10s wants-n0 on=n0
#> 20s anywhere on=n1
#> 20s wants-n1 running=0
