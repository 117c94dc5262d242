# A queue takes those on its submit list, by name or by group, and its admins.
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
