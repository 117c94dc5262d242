# large reserves n0, whose task never ends. n1 becomes free first, so large starts there, and others may use n0 again.
nodes: [{name: n, count: 2, resources: {memory: 16G, vcores: 8}}]
apps:
  - name: long
    tasks:
      - {resources: {vcores: 5}, hosts: [n0], duration: forever}
      - {resources: {vcores: 5}, hosts: [n1], duration: 40s}
  - {name: large, at: 1s, tasks: [{resources: {vcores: 6}, duration: forever}]}
  - {name: small, at: 5s, blacklist: {hosts: [n1]}, tasks: [{count: 3, duration: forever}]}

#> 5s..39s large reserved_on=n0
#> 39s small running=0 reason~"reserved"
#> 40s large on=n1 reserved=0
#> 40s small on=n0,n0,n0
