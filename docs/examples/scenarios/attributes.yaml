# An ask runs only on nodes with the attributes that it requires.
nodes:
  - {name: hdd, count: 2, resources: {memory: 8G, vcores: 8}}
  - {name: ssd, attributes: {disk: ssd}, resources: {memory: 2G, vcores: 2}}
apps:
  - {name: a, tasks: [{count: 3, attributes: {disk: ssd}, duration: forever}]}

#> end a on=ssd0,ssd0 reason~"2 do not have disk=ssd"
