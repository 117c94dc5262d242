# A task that gives no size has its queue's. This master launches each container itself, 2 s after the grant.
nodes: [{name: n, resources: {memory: 8G, vcores: 8}}]
queues: [{name: default, task: {memory: 4G}}]
apps:
  - {name: a, tasks: [{count: 3, launch_after: 2s, duration: 10s}]}

#> 0s a running=2 started_s=null
#> end a started_s=2 finished_s=24
