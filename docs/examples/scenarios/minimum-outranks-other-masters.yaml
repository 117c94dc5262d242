# The masters of x and y have used up root's limit on masters. prod has a min, so one of them is preempted for its master.
nodes: [{name: n, count: 4, resources: {memory: 8G, vcores: 4}}]
queues: [{name: prod, min: 50%}, {name: x}, {name: y}]
apps:
  - {name: x, count: 10, queue: x, master: {}, tasks: [{count: 10, duration: forever}]}
  - {name: y, count: 10, queue: y, master: {}, tasks: [{count: 10, duration: forever}]}
  - {name: prod, queue: prod, at: 5s, master: {}, tasks: [{count: 2, duration: forever}]}

#> 5s prod cause=MASTERS_MAX
#> 21s prod masters=1
#> 40s..120s prod running=2
#> 120s all masters=12 preempted=2
