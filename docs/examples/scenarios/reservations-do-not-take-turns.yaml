# Neither large ask can ever fit. When the first one's reservation lapses, small tasks get the idle room before
# the second can reserve it.
nodes: [{name: n, resources: {memory: 16G, vcores: 8}}]
apps:
  - {name: long, tasks: [{resources: {vcores: 5}, duration: forever}]}
  - {name: large, at: 1s, tasks: [{resources: {vcores: 6}, duration: 1s}]}
  - {name: larger, at: 1s, tasks: [{resources: {vcores: 7}, duration: 1s}]}
  - {name: small, at: 5s, tasks: [{count: 3, duration: 10s}]}

#> 1h small state=FINISHED started_s=65
