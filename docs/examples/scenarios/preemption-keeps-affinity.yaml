# The cache must run beside the database, but could only get room by preempting that database. So nothing is preempted.
nodes: [{name: n, resources: {memory: 4G, vcores: 4}}]
queues: [{name: prod, min: 50%}, {name: dev}]
apps:
  - {name: db, queue: dev, tasks: [{resources: {vcores: 4}, tags: [db], duration: forever}]}
  - {name: cache, queue: prod, at: 10s, tasks: [{constraints: [{tag: db, min: 1, any_application: true}], duration: forever}]}

#> 1h db running=1 preempted=0
