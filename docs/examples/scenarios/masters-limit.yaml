# Masters may have a quarter of the node, so two run at a time, and their tasks always have room.
nodes: [{name: n, resources: {memory: 16G, vcores: 8}}]
queues: [{name: default, masters: 25%}]
apps:
  - {name: a, count: 20, master: {vcores: 1}, tasks: [{count: 2, duration: 10s}]}

#> 0s..99s all masters=2
#> end a* state=FINISHED
#> end all time_s=100
