# For its fair share, b would need both of a's tasks. a would then be so far below its minimum that the small one could
# take the room back, and the large one would follow it.
nodes: [{name: n, resources: {memory: 8G, vcores: 4}}]
preemption: fair
queues: [{name: a, min: 60%}, {name: b, weight: 9}]
apps:
  - {name: a, queue: a, tasks: [{resources: {memory: 7G}, duration: forever}, {priority: 1, duration: forever}]}
  - {name: b, queue: b, at: 10s, tasks: [{resources: {vcores: 3.5}, duration: forever}]}

#> 1h all preempted=0
