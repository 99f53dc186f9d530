# DynamoDB and KMS for `countersign-local --aws`, as docs/deploying.md shows.
# Compose accepts this file, but it has not been run.
name: countersign

services:
  localstack:
    # Images after 4.x don't start without a LocalStack account's token.
    image: ${LOCALSTACK_IMAGE:-localstack/localstack:4.14.0}
    # It asks nobody for credentials, so only this machine may reach it.
    ports:
      - 127.0.0.1:4566:4566
    environment:
      SERVICES: dynamodb,kms
      DISABLE_EVENTS: "1"
      LOCALSTACK_AUTH_TOKEN:
