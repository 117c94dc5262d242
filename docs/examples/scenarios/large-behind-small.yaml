# Small tasks end one at a time, and would keep the node full for ever. The large task reserves the node, and so starts.
nodes: [{name: n, resources: {memory: 16G, vcores: 8}}]
preemption: none
queues: [{name: s}, {name: l}]
apps:
  - name: small
    queue: s
    tasks:
      - {count: 8, every: 2500ms, duration: 20s}
      - {count: endless, at: 18s, duration: 20s}
  - {name: large, queue: l, at: 30s, tasks: [{resources: {vcores: 4}, duration: forever}]}

#> 29s small running=8
#> 35s large cause=RESERVED reserved_on=n0
#> 55s large running=1
#> 55s..120s small running=4
