# To get its fair share, b would have to preempt both of a's tasks. That would put a below its min, so a could
# preempt b in turn, for ever. So nothing is preempted.
nodes: [{name: n, resources: {memory: 8G, vcores: 4}}]
preemption: fair
queues: [{name: a, min: 60%}, {name: b, weight: 9}]
apps:
  - {name: a, queue: a, tasks: [{resources: {memory: 7G}, duration: forever}, {priority: 1, duration: forever}]}
  - {name: b, queue: b, at: 10s, tasks: [{resources: {vcores: 3.5}, duration: forever}]}

#> 1h all preempted=0
