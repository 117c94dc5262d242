# Five slots cannot be split evenly. b takes two by preemption, and a keeps the fifth, so preemption ends.
nodes: [{name: n, count: 5, resources: {memory: 2G, vcores: 1}}]
preemption: fair
queues: [{name: a}, {name: b}]
apps:
  - {name: a, queue: a, tasks: [{count: endless, resources: {memory: 2G}, duration: forever}]}
  - {name: b, queue: b, at: 10s, tasks: [{count: endless, resources: {memory: 2G}, duration: forever}]}

#> 26s..630s a running=3 preempted=2
#> 630s b running=2 preempted=0
