# Constraints allow one database in each rack. Caches must run beside a database, with at most two on a node.
nodes: [{name: n, count: 4, racks: 2, resources: {memory: 8G, vcores: 8}}]
apps:
  - name: db
    tasks: [{count: 3, hosts: [n2, n3], tags: [db], constraints: [{tag: db, scope: rack, max: 0}], duration: forever}]
  - name: cache
    tasks:
      - count: 5
        tags: [cache]
        constraints: [{tag: db, min: 1, any_application: true}, {tag: cache, max: 1}]
        duration: forever

#> end db on=n2,n3 reason~"4 break its constraints"
#> end cache on=n2,n2,n3,n3
