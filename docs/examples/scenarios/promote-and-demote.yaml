# A container that is promoted from opportunistic can no longer be evicted. One that is demoted to opportunistic can.
nodes: [{name: n, resources: {memory: 2G, vcores: 2}}]
apps:
  - {name: promoted, tasks: [{opportunistic: true, duration: forever, resizes: [{after: 5s, opportunistic: false}]}]}
  - {name: demoted, tasks: [{duration: forever, resizes: [{after: 5s, opportunistic: true}]}]}
  - {name: owed, at: 10s, tasks: [{count: 2, duration: forever}]}

#> 5s promoted vcores=1 spare_vcores=0
#> 5s demoted vcores=0 spare_vcores=1
#> end promoted running=1 lost=0
#> end demoted lost=1
#> end owed running=1 started_s=10
