# DynamoDB and KMS for `countersign-local --aws`. Compose accepts this file, but it has not been run.
#
#   docker compose --file localstack/compose.yaml up --wait
#   AWS_ENDPOINT_URL=http://127.0.0.1:4566 AWS_REGION=us-east-1 AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test \
#     KIWI_VER_SIGNING_KEY=$(openssl rand -base64 32) countersign-local --aws --data "$(mktemp -d)"
#
# LocalStack's KMS can't sign with Ed25519, so the signing key is a setting, and template.yaml can't be deployed there.
# The records end with the container and the key with the process, so start both afresh each time, and give the hosts
# that you enrol there a KOLO_HOME of their own.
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
