# The waiting gang will leave two nodes spare. Under fifo they go to the smallest jobs, so two jobs start, where
# the order of arrival would have started only pair.
nodes: [{name: n, count: 6, resources: {memory: 1G, vcores: 1}}]
queues: [{name: default, policy: fifo}]
apps:
  - {name: first, tasks: [{count: 4, gang: true, duration: 1h, timeout: 1h}]}
  - {name: wide, tasks: [{count: 4, gang: true, duration: 10m, timeout: 20m}]}
  - {name: pair, tasks: [{count: 2, gang: true, duration: 3h, timeout: 3h}]}
  - {name: one, tasks: [{duration: 3h, timeout: 3h}]}
  - {name: another, tasks: [{duration: 3h, timeout: 3h}]}

#> 1s one running=1
#> 1s another running=1
#> 1s pair running=0
#> end wide started_s=3600
#> end pair started_s=4200
