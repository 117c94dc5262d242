# The default limit would allow seven masters on this node, and then no task would fit. Only five start, which leaves room for one.
nodes: [{name: n, resources: {memory: 16G, vcores: 1.5}}]
apps:
  - {name: a, count: 10, master: {memory: 256M, vcores: 0.1}, tasks: [{count: 3, duration: 10s}]}

#> 0s..100s all masters=5
#> end a* state=FINISHED
#> end all time_s=300
