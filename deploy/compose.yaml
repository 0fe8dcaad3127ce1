# The Tmall example, live. Kafka is reachable only from these containers, and Redis from loopback too.
#   docker compose --file deploy/compose.yaml up --build --detach
#   docker compose --file deploy/compose.yaml exec serve tally top top_items --watch
name: tally

x-tally: &tally
  build:
    context: ..
    dockerfile: deploy/Dockerfile
    target: demo
  environment:
    TALLY_BROKERS: kafka:9092
    TALLY_REDIS: redis://redis:6379
  depends_on:
    kafka: {condition: service_healthy}
    redis: {condition: service_healthy}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  serve:
    <<: *tally
    command: serve /example/tmall.sql
    volumes: ["state:/var/lib/tally"]
    restart: on-failure
    stop_grace_period: 5m

  replay:
    <<: *tally
    command: replay /example/tmall.sql --rate 5000

  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server localhost:9092 --list
      interval: 10s
      retries: 12

  redis:
    image: redis:7
    ports: ["127.0.0.1:6379:6379"]
    healthcheck:
      test: redis-cli ping
      interval: 2s

volumes:
  kafka:
  state:
