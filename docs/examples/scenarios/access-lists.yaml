# A queue accepts the users and groups on its submit list, and its admins. It refuses everybody else.
nodes: [{name: n, resources: {memory: 8G, vcores: 8}}]
groups: {data: [ann]}
queues: [{name: prod, submit: [bob, "@data"], admin: [ops]}]
apps:
  - &app {name: in-ann, user: ann, queue: prod, tasks: [{duration: 10s}]}
  - {<<: *app, name: in-bob, user: bob}
  - {<<: *app, name: in-ops, user: ops}
  - {<<: *app, name: out, user: eve}

#> end in-* state=FINISHED
#> end out state=FAILED reason~"eve is not on the submit list of root.prod"
