# Preemption takes four tasks, and leaves their master running. The tasks run again later, in the same attempt.
nodes: [{name: n, resources: {memory: 8G, vcores: 8}}]
preemption: fair
queues: [{name: a}, {name: b}]
apps:
  - {name: a, queue: a, max_attempts: 1, master: {}, tasks: [{count: 7, duration: 100s}]}
  - {name: b, queue: b, at: 10s, tasks: [{count: 4, duration: 30s}]}

#> 26s a running=3 preempted=4 masters=1
#> 26s b running=4
#> end a state=FINISHED attempts=1 succeeded=7
