# Each of 20 queues may run one master, but root's limit on masters keeps them from filling the node.
nodes: [{name: n, resources: {memory: 16G, vcores: 8}}]
queues:
  - {name: q0}
  - {name: q1}
  - {name: q2}
  - {name: q3}
  - {name: q4}
  - {name: q5}
  - {name: q6}
  - {name: q7}
  - {name: q8}
  - {name: q9}
  - {name: q10}
  - {name: q11}
  - {name: q12}
  - {name: q13}
  - {name: q14}
  - {name: q15}
  - {name: q16}
  - {name: q17}
  - {name: q18}
  - {name: q19}
apps:
  - &app {name: a0, queue: q0, master: {vcores: 1}, tasks: [{count: 2, duration: 10s}]}
  - {<<: *app, name: a1, queue: q1}
  - {<<: *app, name: a2, queue: q2}
  - {<<: *app, name: a3, queue: q3}
  - {<<: *app, name: a4, queue: q4}
  - {<<: *app, name: a5, queue: q5}
  - {<<: *app, name: a6, queue: q6}
  - {<<: *app, name: a7, queue: q7}
  - {<<: *app, name: a8, queue: q8}
  - {<<: *app, name: a9, queue: q9}
  - {<<: *app, name: a10, queue: q10}
  - {<<: *app, name: a11, queue: q11}
  - {<<: *app, name: a12, queue: q12}
  - {<<: *app, name: a13, queue: q13}
  - {<<: *app, name: a14, queue: q14}
  - {<<: *app, name: a15, queue: q15}
  - {<<: *app, name: a16, queue: q16}
  - {<<: *app, name: a17, queue: q17}
  - {<<: *app, name: a18, queue: q18}
  - {<<: *app, name: a19, queue: q19}

#> 0s..200s all masters<=6
#> end a* state=FINISHED
