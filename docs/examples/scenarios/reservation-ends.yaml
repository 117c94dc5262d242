# Three large asks reserve the node in turn. A reservation ends when its ask is cancelled, when its application
# is killed, and when its master blacklists the node.
nodes: [{name: n, resources: {memory: 16G, vcores: 8}}]
apps:
  - {name: long, tasks: [{resources: {vcores: 5}, duration: forever}]}
  - {name: withdraws, at: 1s, tasks: [{name: large, resources: {vcores: 6}, duration: 1s}, {at: 1h, duration: 1s}]}
  - {name: killed, at: 21s, tasks: [{resources: {vcores: 6}, duration: 1s}]}
  - {name: bars, at: 41s, tasks: [{resources: {vcores: 6}, duration: 1s}]}
  - {name: small, count: 3, at: 5s, every: 20s, tasks: [{duration: 1s}]}
events:
  - {at: 10s, cancel: {app: withdraws, tasks: large}}
  - {at: 30s, kill: killed}
  - {at: 50s, blacklist: {app: bars, hosts: [n0]}}

#> 9s withdraws reserved_on=n0
#> 29s killed reserved_on=n0
#> 49s bars reserved_on=n0
#> 50s all reserved=0
#> end small0 started_s=10
#> end small1 started_s=30
#> end small2 started_s=50
