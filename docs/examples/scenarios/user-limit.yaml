# With user_max, each user gets at most half of the queue, over all their applications.
nodes: [{name: n, resources: {memory: 8G, vcores: 8}}]
queues: [{name: default, user_max: 50%}]
apps:
  - {name: ann, count: 2, user: ann, tasks: [{count: 8, duration: forever}]}
  - {name: bob, user: bob, at: 10s, tasks: [{count: 8, duration: forever}]}

#> 0s ann* running=2 cause=USER_MAX
#> end bob running=4 started_s=10
