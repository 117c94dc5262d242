# A task that gives no size gets its queue's task size. Here the master launches each container 2 s after its grant.
nodes: [{name: n, resources: {memory: 8G, vcores: 8}}]
queues: [{name: default, task: {memory: 4G}}]
apps:
  - {name: a, tasks: [{count: 3, launch_after: 2s, duration: 10s}]}

#> 0s a running=2 started_s=null
#> end a started_s=2 finished_s=24
