# Two masters use 2 of the queue's 4 vcores, and their tasks need 3. The newer master is preempted, because
# it is the queue's max that blocks them, even though the cluster has room.
nodes: [{name: n, count: 2, resources: {memory: 16G, vcores: 8}}]
queues: [{name: small, max: {vcores: 4}}, {name: other}]
apps:
  - {name: long, queue: other, tasks: [{duration: 1h}]}
  - {name: a, count: 5, queue: small, master: {vcores: 1}, tasks: [{count: 2, resources: {vcores: 3}, duration: 10s}]}

#> 150s a* state=FINISHED
