# dev's first tasks are short, so its node is sent successors, but the next tasks are long. The successors are
# recalled, and the room that preemption frees goes to prod.
nodes: [{name: n, resources: {memory: 2G, vcores: 2}}]
queues: [{name: prod, min: 100%}, {name: dev}]
preemption_grace: 1s
apps:
  - name: dev
    queue: dev
    tasks: [{count: 10, duration: 10ms}, {count: 100, duration: 1h}]
  - {name: prod, queue: prod, at: 500ms, tasks: [{count: 2, duration: forever}]}

#> 400ms dev running=2 successors>=6 succeeded=10
#> 3s prod running=2
#> 3s dev running=0 preempted=2 granted=12
