# Places under max_apps are also divided among users, whatever priority an ordinary user sets.
queues: [{name: default, max_apps: 2}]
nodes: [{name: n, resources: {memory: 8G, vcores: 8}}]
apps:
  - {name: ann, user: ann, count: 6, priority: 9, tasks: [{duration: 10s}]}
  - {name: bob, user: bob, at: 1s, count: 2, tasks: [{duration: 10s}]}

#> 5s ann2 cause=MAX_APPS why~"bob goes first: ann runs 2, and bob 0"
#> end bob0 started_s=10
#> end ann2 started_s=10
#> end bob1 started_s=20
