# Adds the Hadoop gateway to compose.yaml or compose.ha.yaml: `make up YARN=1`. docs/admin/docker.md says more.
#
# The gateway believes any user name. So it has no published port, takes connections only from this network's
# containers, and acts only for etl, who is no admin.

x-gateway: &gateway
  WEFT_YARN_HOST: yarn
  WEFT_YARN_LISTEN: 0.0.0.0
  WEFT_YARN_NETWORKS: &containers ${YARN_NETWORK:-172.30.80}.128/25

x-hadoop: &hadoop
  type: bind
  source: ${HADOOP_HOME:?set it to the folder of a Hadoop distribution}
  target: /opt/hadoop
  read_only: true

x-node: &node
  environment: *gateway
  volumes: [*hadoop, "home:/home/etl"]

services:
  init:
    environment: *gateway
    volumes: ["yarn:/share/yarn", "hadoop-conf:/share/hadoop-conf"]

  yarn:
    extends: {file: compose.yaml, service: clientapi}
    command: [serve, yarn]
    environment:
      <<: *gateway
      WEFT_YARN_USERS: etl
      WEFT_YARN_ENV: "{HADOOP_HOME: /opt/hadoop}"
    volumes: !override ["settings:/etc/weft:ro", "yarn:/credentials:ro"]

  web:
    environment: *gateway

  node0:
    <<: *node
    build:
      args: {ACCOUNT: etl}

  node1: *node

  # For users: docker compose run --rm hadoop yarn node -list
  hadoop:
    profiles: [hadoop]
    image: weft-node:${IMAGE_TAG:-local}
    pull_policy: never
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    user: etl
    working_dir: /home/etl
    entrypoint: [sh, -c, 'PATH=$$HADOOP_HOME/bin:$$PATH; exec "$$@"', sh]
    command: [bash]
    environment: {HADOOP_HOME: /opt/hadoop, HADOOP_CONF_DIR: /etc/hadoop/conf}
    volumes: [*hadoop, "home:/home/etl", "hadoop-conf:/etc/hadoop/conf:ro"]

# The host's own address is outside the containers' range, so its accounts cannot use the gateway.
networks:
  default:
    ipam:
      config:
        - {subnet: "${YARN_NETWORK:-172.30.80}.0/24", gateway: "${YARN_NETWORK:-172.30.80}.1", ip_range: *containers}

volumes:
  yarn:
  hadoop-conf:
  home:
