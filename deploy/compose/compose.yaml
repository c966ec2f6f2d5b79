# MCPGW_KEY=$(openssl rand -hex 24) docker compose up
name: mcpgw

services:
  mcpgw:
    build: ../..
    image: mcpgw:dev
    environment:
      MCPGW_KEY: ${MCPGW_KEY:?set it to the key that callers will send}
    ports:
      - 127.0.0.1:7411:7411
    volumes:
      # The folder and not the file, which an editor's rename would leave stale.
      - ./config:/etc/mcpgw:ro
      - state:/var/lib/mcpgw
    tmpfs:
      - /tmp
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    mem_limit: 2g
    pids_limit: 4096
    stop_grace_period: 40s
    restart: unless-stopped

volumes:
  state:
