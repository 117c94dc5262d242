# An ordinary user's priority does not take over a node that another user has reserved.
nodes: [{name: n, resources: {memory: 8G, vcores: 4}}]
apps:
  - {name: before, user: cy, tasks: [{count: 3, duration: 50s}, {duration: 5s}]}
  - {name: bob, user: bob, at: 1s, tasks: [{resources: {vcores: 4}, duration: 20s}]}
  - {name: filler, user: cy, at: 2s, max_lifetime: 6s, tasks: [{duration: 20s}]}
  - {name: ann, user: ann, priority: 5, at: 10s, tasks: [{resources: {vcores: 4}, duration: 20s}]}

#> 5s..49s bob reserved_on=n0
#> end bob started_s=50
#> end ann started_s=70
