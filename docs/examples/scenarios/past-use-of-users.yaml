# Ann had the whole cluster yesterday. Today she gets less than Bob, but never nothing, and their shares even out over time.
queues: [{name: default, half_life: 7d}]
nodes: [{name: n, resources: {memory: 8G, vcores: 8}}]
apps:
  - {name: yesterday, user: ann, tasks: [{count: 8, duration: 24h}]}
  - {name: ann, user: ann, at: 24h, tasks: [{count: 300, duration: 4h}]}
  - {name: bob, user: bob, at: 24h, tasks: [{count: 300, duration: 4h}]}

#> 25h ann running=1 why~"(past use 9."
#> 25h bob running=7
#> 121h ann running=4
#> 121h bob running=4
