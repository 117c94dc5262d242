# Twelve masters start before any asks for a task, and leave no room for a task of 2 vcores. The newest masters
# are preempted, once each, which does not use up an attempt.
nodes: [{name: n, resources: {memory: 16G, vcores: 2.5}}]
apps:
  - {name: a, count: 20, max_attempts: 1, master: {memory: 256M, vcores: 0.1}, tasks: [{resources: {vcores: 2}, duration: 10s}]}

#> 1s all masters=12
#> 17s..150s all masters=5
#> end a* state=FINISHED
#> end all time_s=216
