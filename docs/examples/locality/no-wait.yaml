# No ask waits for its hosts or their racks.
locality_wait: {node: 0s, rack: 0s}
queues: [{name: default}]
