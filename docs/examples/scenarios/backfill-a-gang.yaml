# The gang wide needs all four nodes, and can start in an hour. Meanwhile short uses the idle nodes, since its time
# limit ends before then. long and unlimited could delay the gang, so they wait.
nodes: [{name: n, count: 4, resources: {memory: 1G, vcores: 1}}]
queues: [{name: default, policy: fifo}]
apps:
  - {name: first, tasks: [{count: 2, gang: true, duration: 1h, timeout: 1h}]}
  - {name: wide, tasks: [{count: 4, gang: true, duration: 10m, timeout: 20m}]}
  - {name: long, tasks: [{duration: 5m, timeout: 2h}]}
  - {name: unlimited, tasks: [{duration: 5m}]}
  - {name: short, tasks: [{count: 6, duration: 15m, timeout: 30m}]}

#> 1s short running=2 backfilled=2
#> 1s long running=0
#> 1s wide latest_start_s=3600
#> 3000s long running=0 reason~"which starts within 10m0s"
#> end short succeeded=6 finished_s=2700
#> end wide started_s=3600
#> end long started_s=4200
#> end unlimited started_s=4200
