# prod needs the whole node, so dev's master is preempted along with its tasks. That does not use up dev's only attempt,
# and the next master may run on the same node.
nodes: [{name: n, resources: {memory: 4G, vcores: 4}}]
queues: [{name: prod, min: 100%}, {name: dev}]
apps:
  - {name: dev, queue: dev, max_attempts: 1, master: {}, tasks: [{count: 3, duration: 100s}]}
  - {name: prod, queue: prod, at: 10s, tasks: [{resources: {vcores: 4}, duration: 30s}]}

#> 26s dev masters=0 preempted=3
#> end prod started_s=26
#> end dev state=FINISHED attempts=2 succeeded=3
