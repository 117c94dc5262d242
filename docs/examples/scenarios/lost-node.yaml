# Tasks on a lost node run again. Either the master asks again, or the ask has replace and the scheduler does it.
nodes: [{name: n, count: 2, resources: {memory: 2G, vcores: 2}}]
apps:
  - {name: asks-again, tasks: [{hosts: [n0], duration: 30s}, {hosts: [n1], duration: 30s}]}
  - {name: replaced, tasks: [{hosts: [n0], replace: true, duration: 30s}, {hosts: [n1], duration: 30s}]}
events:
  - {at: 10s, lose_node: n0}
  - {at: 20s, return_node: n0}

#> 10s * running=1 lost=1
#> end * state=FINISHED granted=3 succeeded=2 finished_s=50 preempted=0
