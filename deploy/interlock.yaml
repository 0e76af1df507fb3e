# The config that compose.yaml gives each replica.
listen: 0.0.0.0:7420
data: /var/lib/interlock/data
database: postgres://interlock@postgres/interlock
tokens:
  - {name: admin, role: admin, token_env: ADMIN_TOKEN}
queues:
  main:
    forge: {kind: github, repo: acme/app, token_env: FORGE_TOKEN}
    ci: {checks: [ci-ok]}
