# An ask uses its own locality_wait, or else that of its queue, a parent queue or the cluster. The node wait and the rack
# wait are inherited separately. Here the preferred host and its rack stay busy, so each ask sits through both waits.
nodes: [{name: hot}, {name: n, count: 10, racks: 10}]
locality_wait: {node: 10s, rack: 2s}
queues:
  - {name: default}
  - {name: patient, locality_wait: {node: 20s}, queues: [{name: child}]}
apps:
  - {name: holder, tasks: [{count: 2, hosts: [hot0, n0], duration: 1h}]}
  - {name: cluster, at: 1s, tasks: [{hosts: [hot0], duration: 1m}]}
  - {name: queue, at: 1s, queue: child, tasks: [{hosts: [hot0], duration: 1m}]}
  - {name: ask, at: 1s, queue: child, tasks: [{hosts: [hot0], locality_wait: {node: 5s}, duration: 1m}]}
  - {name: eager, at: 1s, queue: child, tasks: [{hosts: [hot0], locality_wait: {node: 0s, rack: 0s}, duration: 1m}]}

#> end cluster started_s=13
#> end queue started_s=23
#> end ask started_s=8
#> end eager started_s=1
