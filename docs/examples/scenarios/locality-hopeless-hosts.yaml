# An ask does not wait for a host that is unknown or too small, and stops waiting if its host is lost.
nodes: [{name: small}, {name: n, count: 5, resources: {memory: 2G, vcores: 2}}]
locality_wait: {node: 1h}
apps:
  - {name: absent, tasks: [{hosts: [nowhere], duration: 10s}]}
  - {name: large, tasks: [{hosts: [small0], resources: {memory: 2G}, duration: 10s}]}
  - {name: holder, at: 20s, tasks: [{hosts: [small0], duration: 1m}]}
  - {name: bereft, at: 21s, tasks: [{hosts: [small0], duration: 10s}]}
events:
  - {at: 30s, lose_node: small0}

#> 29s bereft running=0 cause=LOCALITY
#> end absent started_s=0
#> end large started_s=0
#> end bereft started_s=30
