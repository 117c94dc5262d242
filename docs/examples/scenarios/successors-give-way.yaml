# Ann's short tasks are queued on the node as successors. Bob waits only for running tasks to end, not for that queue.
nodes: [{name: n, resources: {memory: 4G, vcores: 4}}]
apps:
  - {name: sweep, user: ann, tasks: [{count: 1000, duration: 50ms}]}
  - {name: other, user: bob, at: 2010ms, tasks: [{count: 10, duration: 3s}]}

#> 2s sweep running=4 successors>=150
#> 3s other started_s<=2.05 running=2
#> 3s..10s sweep running=2
#> end sweep succeeded=1000 successors>=900
#> end other succeeded=10 successors=0
