# An opportunistic container frees no guaranteed room when it ends, but the ask that its tag kept away may come.
nodes: [{name: n, resources: {memory: 8G, vcores: 8}}]
apps:
  - {name: noisy, tasks: [{tags: [noisy], opportunistic: true, duration: 10s}]}
  - {name: quiet, at: 1s, tasks: [{constraints: [{tag: noisy, max: 0, any_application: true}], duration: 10s}]}

#> end quiet started_s=10 state=FINISHED
