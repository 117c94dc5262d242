# A moved application takes its containers along, which frees room under the old queue's max.
# A move that would exceed the new queue's max is refused.
nodes: [{name: n, resources: {memory: 8G, vcores: 8}}]
queues: [{name: small, max: 25%}, {name: tiny, max: {vcores: 1}}, {name: large}]
apps:
  - {name: mover, queue: small, tasks: [{count: 4, duration: forever}]}
  - {name: stayer, queue: small, at: 1s, tasks: [{count: 4, duration: forever}]}
events:
  - {at: 5s, move: {app: mover, queue: tiny}}
  - {at: 10s, move: {app: mover, queue: large}}

#> 5s mover queue=root.small running=2
#> 5s all refusals~"would take root.tiny past a limit"
#> end mover queue=root.large running=4 granted=4
#> end stayer running=2 started_s=10
