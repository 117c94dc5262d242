# A leaf that has applications cannot become a parent, so the first queue file is refused. The second removes q:
# its applications finish, and new ones are refused until the third file puts it back.
nodes: [{name: n, resources: {memory: 4G, vcores: 4}}]
queues: [{name: q}, {name: default}]
apps:
  - {name: old, count: 2, queue: q, tasks: [{count: 4, duration: 30s}]}
  - {name: refused, queue: q, at: 20s, tasks: [{duration: 1s}]}
  - {name: again, queue: q, at: 50s, tasks: [{duration: 1s}]}
events:
  - {at: 5s, apply_queues: {queues: [{name: q, queues: [{name: child}]}]}}
  - {at: 10s, apply_queues: {queues: [{name: default}]}}
  - {at: 50s, apply_queues: {queues: [{name: q}, {name: default}]}}

#> 5s all refusals~"root.q cannot have queues beneath it"
#> end old* state=FINISHED finished_s=60
#> end refused state=FAILED reason~"draining"
#> end again state=FINISHED
