FROM debian:bookworm-slim
WORKDIR /app
COPY . .
RUN mkdir /srv
