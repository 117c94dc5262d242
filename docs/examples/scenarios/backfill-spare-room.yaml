# The waiting gang needs three of the four nodes, so a task with no time limit may have the fourth.
# When the first job ends early, the gang starts early too.
nodes: [{name: n, count: 4, resources: {memory: 1G, vcores: 1}}]
queues: [{name: default, policy: fifo}]
apps:
  - {name: first, tasks: [{count: 2, gang: true, duration: 10m, timeout: 1h}]}
  - {name: wide, tasks: [{count: 3, gang: true, duration: 10m}]}
  - {name: endless, tasks: [{count: 2, duration: forever}]}

#> 1s endless running=1 backfilled=0
#> 1s wide latest_start_s=3600
#> end wide started_s=600
