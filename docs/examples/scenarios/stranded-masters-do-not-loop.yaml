# Each task needs the room of the other's master. The newer master gives way, and its minimum does not bring it back too soon.
nodes: [{name: n, resources: {memory: 4G, vcores: 4}}]
queues: [{name: a}, {name: b, min: 25%}]
apps:
  - {name: older, queue: a, master: {}, tasks: &work [{at: 1s, resources: {vcores: 3}, duration: 60s}]}
  - {name: newer, queue: b, master: {}, tasks: *work}

#> 1h * state=FINISHED preempted=0
