# Two masters may preempt, but the limit on masters has room for only one. Nothing is preempted for the second,
# and every application finishes.
nodes: [{name: n, resources: {memory: 8G, vcores: 4}}]
preemption: fair
queues: [{name: a}, {name: b}, {name: c, min: 25%}, {name: d, min: 25%}]
apps:
  - {name: a0, queue: a, at: 40s, master: {}, tasks: [{count: 3, gang: true, duration: 50s}]}
  - {name: a1, queue: c, master: {}, tasks: [{count: 3, gang: true, duration: 50s}]}
  - {name: a2, queue: b, at: 40s, master: {}, tasks: [{duration: 100s}]}
  - {name: a3, queue: d, master: {}, tasks: [{count: 3, resources: {memory: 3G, vcores: 3}, duration: 100s}]}
  - {name: a4, queue: a, master: {}, tasks: [{count: 3, resources: {memory: 2G, vcores: 2}, duration: 100s}]}
  - {name: a5, queue: d, at: 40s, master: {}, tasks: [{count: 3, resources: {memory: 2G, vcores: 2}, duration: 100s}]}

#> 2000s a* state=FINISHED
