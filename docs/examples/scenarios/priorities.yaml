# Among applications, the highest priority goes first, and it can be changed later. Among one application's asks,
# the lowest priority number goes first.
nodes: [{name: n, resources: {memory: 4G, vcores: 4}}]
apps:
  - {name: low, tasks: [{resources: {vcores: 4}, priority: 2, duration: 10s}, {count: 4, priority: 1, duration: 10s}]}
  - {name: high, priority: 1, tasks: [{count: 12, duration: 10s}]}
events:
  - {at: 15s, priority: {app: low, to: 2}}

#> 0s..19s high running=4
#> 20s low running=4
#> 30s low running=1
#> end high finished_s=50
