# Both masters fail twice, 100 s apart. With a failure_window of 60 s the first failure no longer counts, so
# that application survives.
nodes: [{name: n, resources: {memory: 8G, vcores: 8}}]
apps:
  - &app {name: remembers, max_attempts: 2, master: {}, tasks: [{duration: 200s}]}
  - {<<: *app, name: forgets, failure_window: 60s}
events:
  - {at: 10s, fail_master: remembers}
  - {at: 10s, fail_master: forgets}
  - {at: 110s, fail_master: remembers}
  - {at: 110s, fail_master: forgets}

#> end remembers state=FAILED finished_s=110 reason~"no attempt is left"
#> end forgets state=FINISHED attempts=3 finished_s=200
