# With half_life on a parent, a child queue that was busy lately gets less. a preempts b only as its own past use
# fades, and never beyond its share by weight.
half_life: 1h
preemption: fair
preemption_grace: 0s
queues: [{name: a}, {name: b}]
nodes: [{name: n, resources: {memory: 8G, vcores: 8}}]
apps:
  - {name: before, queue: a, tasks: [{count: 8, duration: 2h}]}
  - {name: a, queue: a, at: 2h, tasks: [{count: 100, duration: forever, replace: true}]}
  - {name: b, queue: b, at: 2h, tasks: [{count: 100, duration: forever, replace: true}]}

#> 2h1s..2h30s a running=1
#> 2h30s b running=7 preempted=0
#> 12h a running=4 preempted=0
#> 12h b running=4 preempted=3
