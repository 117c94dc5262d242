# Two applications run at a time, and the third says why it waits.
nodes: [{name: n, resources: {memory: 8G, vcores: 8}}]
queues: [{name: default, max_apps: 2}]
apps:
  - {name: a, count: 3, master: {}, tasks: [{duration: 10s}]}

#> 0s a2 state=ACCEPTED cause=MAX_APPS reason~"max_apps is 2"
#> end a2 started_s=10 state=FINISHED
