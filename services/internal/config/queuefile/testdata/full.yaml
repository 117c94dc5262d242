preemption: Fair
preemption_grace: 30s
shared_partitions: [gpu]
groups: {data: [ann, bob]}
placement:
  - {group: data, queue: etl}
  - {user: cy, queue: default}
masters: 60%
max_apps: 100
max_lifetime: 24h
half_life: 7d
max_priority: 5
task: {memory: 2G}
admin: [ops]
partitions: {gpu: {masters: 10 %}}
queues:
  - name: prod
    weight: 3
    min: 33.3%
    max: {memory: 64G, vcores: 16, gpu: 0}
    protected: true
    submit: [cy, "@data"]
    partitions:
      gpu: {min: 0%, max: 50%}
    queues:
      - {name: etl, policy: FIFO, user_max: 50%}
      - {name: closed, submit: [], max_priority: 0}
  - {name: default, submit: ["*"]}
