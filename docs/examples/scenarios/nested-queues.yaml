# prod and dev each get half of the cluster, however many children they have. prod's children divide its half by weight.
nodes: [{name: n, resources: {memory: 16G, vcores: 16}}]
queues:
  - {name: prod, queues: [{name: etl, weight: 3}, {name: adhoc}]}
  - {name: dev}
apps:
  - {name: etl, queue: etl, tasks: &work [{count: 20, duration: forever}]}
  - {name: adhoc, queue: root.prod.adhoc, tasks: *work}
  - {name: dev, queue: dev, tasks: *work}

#> end etl running=6 queue=root.prod.etl
#> end adhoc running=2
#> end dev running=8
