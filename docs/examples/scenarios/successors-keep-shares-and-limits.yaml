# Successors do not change the queues' shares by weight. When a max is lowered, it applies from the next task on.
nodes: [{name: n, count: 2, resources: {memory: 4G, vcores: 4}}]
queues: [{name: a, weight: 3}, {name: b}]
apps:
  - {name: a, queue: a, tasks: [{count: 1000, duration: 100ms}]}
  - {name: b, queue: b, tasks: [{count: 1000, duration: 70ms}]}
events:
  - {at: 5050ms, apply_queues: {queues: [{name: a, max: {vcores: 1}}, {name: b}]}}

#> 1s..5s a running=6 successors>=30
#> 1s..5s b running=2 successors>=10
#> 5100ms a running=1
#> 6s..10s b running=7
