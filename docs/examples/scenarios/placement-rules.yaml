# An application that names no queue goes to the queue of the first placement rule that matches, or else to default.
nodes: [{name: n, resources: {memory: 8G, vcores: 8}}]
groups: {data: [ann, bob]}
placement:
  - {user: ann, queue: urgent}
  - {group: data, queue: etl}
  - {queue: "home.{user}"}
queues: [{name: urgent}, {name: etl}, {name: home, queues: [{name: cy}]}, {name: default}]
apps:
  - {name: ann, user: ann}
  - {name: bob, user: bob}
  - {name: cy, user: cy}
  - {name: dee, user: dee}

#> end ann queue=root.urgent
#> end bob queue=root.etl
#> end cy queue=root.home.cy
#> end dee queue=root.default
