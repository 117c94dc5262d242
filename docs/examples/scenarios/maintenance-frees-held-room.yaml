# By the time the gang fits, it could not finish before the maintenance window. So it reserves nothing, and
# another job uses the idle node.
nodes: [{name: n, count: 2, resources: {memory: 1G, vcores: 1}}]
queues: [{name: default, policy: fifo}]
apps:
  - {name: first, tasks: [{duration: 1h, timeout: 1h}]}
  - {name: wide, tasks: [{count: 2, gang: true, duration: 80m, timeout: 90m}]}
  - {name: short, tasks: [{duration: 100m, timeout: 100m}]}
events:
  - {at: 0s, plan_window: {start: 2h, for: 1h}}

#> end short started_s=0
#> end wide started_s=10800
