# low reserved the node before high arrived. high has the higher priority, so it takes over the reservation and runs first.
nodes: [{name: n, resources: {memory: 8G, vcores: 4}}]
apps:
  - {name: before, tasks: [{count: 3, duration: 50s}, {duration: 5s}]}
  - {name: low, at: 1s, tasks: [{resources: {vcores: 4}, duration: 20s}]}
  - {name: filler, at: 2s, max_lifetime: 6s, tasks: [{duration: 20s}]}
  - {name: high, priority: 5, at: 10s, tasks: [{resources: {vcores: 4}, duration: 20s}]}

#> 5s..9s low reserved_on=n0
#> end high started_s=50
#> end low started_s=70
