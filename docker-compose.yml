# Put RARECAST_API_KEY and POSTGRES_PASSWORD in a file named .env, then:
#   docker compose up --build --scale worker=2
x-rarecast: &rarecast
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 40s
  depends_on:
    database:
      condition: service_healthy
  volumes:
    - files:/data

x-environment: &environment
  RARECAST_DATABASE_URL: postgresql://rarecast@database/rarecast
  # Outside the URL, so that it may hold any character.
  PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: rarecast
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=rarecast"]
      interval: 5s
      retries: 20

  api:
    <<: *rarecast
    command: ["api", "--host", "0.0.0.0"]
    environment:
      <<: *environment
      RARECAST_API_KEY: ${RARECAST_API_KEY:?set RARECAST_API_KEY in .env}
    ports:
      - 127.0.0.1:8000:8000

  worker:
    <<: *rarecast
    command: ["worker"]
    environment: *environment
    healthcheck:
      disable: true

volumes:
  database:
  files:
