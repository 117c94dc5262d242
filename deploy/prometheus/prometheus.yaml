# Scrapes a cluster whose services are all on this machine. For others, list every copy of every service and
# every node. Give each cluster one job, with a name that starts with weft.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: weft
    static_configs:
      - targets:
          - 127.0.0.1:4280 # nats
          - 127.0.0.1:4281 # scheduler
          - 127.0.0.1:4282 # resourcetracker
          - 127.0.0.1:4283 # appmaster
          - 127.0.0.1:4284 # historywriter
          - 127.0.0.1:4285 # clientapi
          - 127.0.0.1:4286 # nodemanager
          - 127.0.0.1:4287 # web
          # - 127.0.0.1:4288 # yarn, if it runs
