# Forty tasks need 40 of the 42 nodes to be local. The two tasks that name no host take the other two.
nodes: [{name: n, count: 42}]
apps:
  - {name: anywhere, tasks: [{count: 2, duration: 10s}]}
  - name: pinned
    tasks:
      - count: 40
        duration: 10s
        hosts: [n0, n1, n2, n3, n4, n5, n6, n7, n8, n9, n10, n11, n12, n13, n14, n15, n16, n17, n18, n19, n20, n21,
          n22, n23, n24, n25, n26, n27, n28, n29, n30, n31, n32, n33, n34, n35, n36, n37, n38, n39]

#> 0s anywhere on=n40,n41
#> 0s pinned running=40
