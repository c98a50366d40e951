# docs/production.md explains the variables, which go in .env beside this file.
name: tuyere

x-service: &service
  build: .
  user: ${TUYERE_USER:-1000:1000}
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  volumes:
    - type: bind
      source: ${TUYERE_PLANT:-./plant}
      target: /plant
      bind: {create_host_path: false}
  logging:
    driver: local
    options: {max-size: 10m, max-file: "3"}

x-health: &health
  interval: 30s
  timeout: 20s
  start_period: 2m

services:
  tuyere:
    <<: *service
    command:
      - tuyere
      - serve
      - --host=0.0.0.0
      - --dagster-host=0.0.0.0
      - --cluster=${TUYERE_CLUSTER:-}
    env_file: [{path: .env, required: false}]
    environment:
      TUYERE_PLANT: /plant
      # Required, because the other containers on the network can reach these ports.
      TUYERE_PASSWORD: ${TUYERE_PASSWORD:-}
    ports:
      - 127.0.0.1:8050:8050
      - 127.0.0.1:3000:3000
    networks: [default, cluster]
    stop_grace_period: 30s
    healthcheck:
      <<: *health
      test:
        - CMD
        - python
        - -c
        - >-
          from http.client import HTTPConnection as C;
          cs = [C("127.0.0.1", port) for port in (8050, 3000)];
          [c.request("GET", "/health") for c in cs];
          assert all(c.getresponse().status == 200 for c in cs)

  scheduler:
    <<: *service
    profiles: [cluster]
    command: [dask, scheduler, --port=8786, --no-dashboard, --dashboard-address=127.0.0.1:8787]
    networks: [cluster]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8786))"]

  worker:
    <<: *service
    profiles: [cluster]
    command:
      - dask
      - worker
      - tcp://scheduler:8786
      - --nthreads=1
      # A job uses every core, but Dask would kill it at one core's share of the memory.
      - --memory-limit=0
      - --dashboard-address=127.0.0.1:8790
    networks: [cluster]
    depends_on:
      scheduler: {condition: service_healthy}
    deploy:
      replicas: ${TUYERE_WORKERS:-2}
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8790))"]

networks:
  # Dask runs whatever it is sent, so this network has no port and no way out.
  cluster:
    internal: true
