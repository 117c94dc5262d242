# No node has 20 GiB. That ask says so and reserves nothing, so the other tasks run. It starts when a large node joins.
nodes: [{name: n, count: 3, resources: {memory: 16G, vcores: 8}}]
apps:
  - name: a
    tasks:
      - {resources: {memory: 20G, vcores: 2}, duration: 10s}
      - {count: 48, duration: 10s}
events:
  - {at: 60s, add_nodes: [{name: big, resources: {memory: 64G, vcores: 8}}]}

#> 0s a running=24 reason~"asked 20 GiB, and the largest has 16 GiB"
#> 0s..59s a reserved=0
#> 59s a succeeded=48 cause=TOO_LARGE
#> 60s a on=big0
#> end a state=FINISHED finished_s=70
