# An increase waits for room, and reserves the node meanwhile. A decrease happens at once. An increase beyond
# the node's size is refused.
nodes: [{name: n, resources: {memory: 8G, vcores: 4}}]
apps:
  - name: elastic
    tasks:
      - duration: forever
        resizes:
          - {after: 5s, resources: {vcores: 3}}
          - {after: 40s, resources: {vcores: 1}}
          - {after: 50s, resources: {vcores: 5}}
  - name: others
    tasks:
      - {duration: 10s}
      - {count: endless, duration: 20s}

#> 5s elastic vcores=1 reason~"lacks vcores"
#> 20s..39s elastic vcores=3 granted=1
#> 40s elastic vcores=1
#> 40s others running=3
#> 50s all refusals~"above the capacity of node n0"
