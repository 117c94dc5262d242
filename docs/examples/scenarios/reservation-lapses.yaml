# The reserved node frees nothing for a minute, so the reservation lapses, and small tasks get the idle room.
nodes: [{name: n, resources: {memory: 16G, vcores: 8}}]
apps:
  - {name: long, tasks: [{resources: {vcores: 5}, duration: forever}]}
  - {name: large, at: 1s, tasks: [{resources: {vcores: 6}, duration: 1s}]}
  - {name: small, at: 5s, tasks: [{count: 3, duration: forever}]}

#> 64s small running=0
#> 65s small running=3
#> 65s large re_reservations=1
