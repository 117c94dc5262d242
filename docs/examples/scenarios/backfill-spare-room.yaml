# Room that the waiting gang will not need goes to anybody, for any time. When a task ends early, the gang's start comes forward.
nodes: [{name: n, count: 4, resources: {memory: 1G, vcores: 1}}]
queues: [{name: default, policy: fifo}]
apps:
  - {name: first, tasks: [{count: 2, gang: true, duration: 10m, timeout: 1h}]}
  - {name: wide, tasks: [{count: 3, gang: true, duration: 10m}]}
  - {name: endless, tasks: [{count: 2, duration: forever}]}

#> 1s endless running=1 backfilled=0
#> 1s wide latest_start_s=3600
#> end wide started_s=600
