FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y bc
ENV LEDGER=/root/data
WORKDIR /root
COPY data/ $LEDGER/
COPY skills /root/.claude/skills
COPY skills /opt/skills
RUN mkdir -p /root/output
