# wide waits for room under its queue's max, although nodes are idle. Short work in that queue is backfilled,
# and other queues are not held up.
nodes: [{name: n, count: 8, resources: {memory: 1G, vcores: 1}}]
queues: [{name: lab, policy: fifo, max: {vcores: 4}}, {name: other}]
apps:
  - {name: first, queue: lab, tasks: [{count: 2, duration: 1h, timeout: 1h}]}
  - {name: wide, queue: lab, tasks: [{count: 4, gang: true, duration: 1h}]}
  - {name: long, queue: lab, tasks: [{count: 2, duration: 2h, timeout: 2h}]}
  - {name: short, queue: lab, tasks: [{count: 2, duration: 10m, timeout: 10m}]}
  - {name: neighbour, queue: other, at: 1s, tasks: [{count: 4, duration: forever}]}

#> 5s short running=2
#> 5s long running=0
#> 5s neighbour running=4
#> end wide started_s=3600
