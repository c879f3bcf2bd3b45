# Traefik on port 8000, in front of an app on port 3000, limited by examples/rules.yaml.
# Run it with: cd examples/traefik && traefik --configFile traefik.yaml
global:
  checkNewVersion: false
  sendAnonymousUsage: false

entryPoints:
  ipv4:
    address: "127.0.0.1:8000"
  ipv6:
    address: "[::1]:8000"

providers:
  file:
    filename: routes.yaml
