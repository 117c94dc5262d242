# A move carries usage along, which frees the old queue's maximum. One that would pass a maximum is refused.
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
