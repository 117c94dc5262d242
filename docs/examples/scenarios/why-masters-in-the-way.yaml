# With preemption off, masters block a gang in one queue and a large task in another. Waiting will not help,
# and `weft app why` names the masters as the cause.
nodes: [{name: n, resources: {memory: 16G, vcores: 8}}]
preemption: none
queues: [{name: open}, {name: capped, max: 50%}]
apps:
  - {name: gang, count: 2, queue: open, master: {}, tasks: [{count: 6, gang: true, duration: 10s}]}
  - {name: large, count: 2, queue: capped, master: {}, tasks: [{resources: {vcores: 3}, duration: 10s}]}

#> end gang0 running=0 reason~"masters hold room that it needs (4 GiB, 4 vcores)"
#> end large0 running=0 reason~"masters hold room that it needs (2 GiB, 2 vcores)"
