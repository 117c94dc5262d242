# Each node has two protected tasks, so no preemption could free 3 vcores, and nothing is stopped for that ask.
# For 2 vcores, two tasks on the same node are stopped.
nodes: [{name: n, count: 2, resources: {memory: 8G, vcores: 4}}]
queues: [{name: safe, protected: true}, {name: spot}, {name: owed, min: 50%}]
apps:
  - {name: safe, queue: safe, tasks: [{count: 4, duration: forever}]}
  - {name: spot, queue: spot, at: 1s, tasks: [{count: 4, duration: forever}]}
  - {name: three, queue: owed, at: 10s, tasks: [{resources: {vcores: 3}, duration: forever}]}
  - {name: two, queue: owed, at: 100s, tasks: [{resources: {vcores: 2}, duration: forever}]}

#> 1s s* on=n0,n0,n1,n1
#> 10s..99s all preempted=0 notices=0
#> 102s spot notices=2 preempted=0
#> 102s two cause=PREEMPTING
#> end spot preempted=2 running=2 nodes=1
#> end two running=1 started_s=116
#> end safe preempted=0
#> end three granted=0
