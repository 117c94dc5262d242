# Neither task fits while both masters run, so the newer master is preempted. Although its queue has a min,
# it does not come back until the older task has had its room.
nodes: [{name: n, resources: {memory: 4G, vcores: 4}}]
queues: [{name: a}, {name: b, min: 25%}]
apps:
  - {name: older, queue: a, master: {}, tasks: &work [{at: 1s, resources: {vcores: 3}, duration: 60s}]}
  - {name: newer, queue: b, master: {}, tasks: *work}

#> 1h * state=FINISHED preempted=0
