# Under fifo, an ordinary user's priority does not pass other users. Ann's urgent application stays behind Bob's,
# and her older one moves back behind it.
queues: [{name: default, policy: fifo}]
nodes: [{name: n, resources: {memory: 2G, vcores: 2}}]
apps:
  - {name: first, user: cy, tasks: [{count: 2, duration: 10s}]}
  - {name: older, user: ann, at: 1s, tasks: [{resources: {vcores: 2}, duration: 10s}]}
  - {name: bob, user: bob, at: 2s, tasks: [{count: 2, duration: 10s}]}
  - {name: urgent, user: ann, at: 3s, priority: 9, tasks: [{count: 2, duration: 10s}]}
  - {name: last, user: cy, at: 4s, tasks: [{count: 2, duration: 10s}]}

#> end bob started_s=10
#> end urgent started_s=20
#> end older started_s=30
#> end last started_s=40
