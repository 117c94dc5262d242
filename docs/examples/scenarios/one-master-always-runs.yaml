# The limit on masters is smaller than one master. One master may run anyway.
nodes: [{name: n, resources: {memory: 16G, vcores: 8}}]
queues: [{name: default, masters: 5%}]
apps:
  - {name: a, count: 20, master: {vcores: 1}, tasks: [{count: 2, duration: 10s}]}

#> 0s..199s all masters=1
#> end a* state=FINISHED
