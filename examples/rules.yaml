# The rules behind `make serve` and the four proxies' examples. docs/service.md explains the format.
domain: api

# How a request through nginx, Traefik or Caddy becomes descriptors. Envoy makes its own.
forward_auth:
  descriptors:
    - [remote_address]
    - [remote_address, { key: path, lowercase: true }]
    # The proxy sets these two headers. With no user, the caller's address stands in.
    - [{ key: plan, header: X-Plan, default: free }, { key: user, header: X-User }]

descriptors:
  - key: remote_address
    rate_limit: { name: address, unit: minute, requests_per_unit: 1000 }
    descriptors:
      # One count for /login, /login/ and whatever else starts that way.
      - key: path
        value: /login*
        share_threshold: true
        rate_limit: { name: login, rule: 3/m }

  - key: plan
    value: free
    descriptors:
      - key: user
        rate_limit: { name: free, rule: 10/m }

  - key: plan
    value: pro
    descriptors:
      - key: user
        rate_limit: { name: pro, rule: "600/m,10000/d" }

  # A budget of LLM tokens, which Envoy reports after each response, or an app takes in a hold.
  - key: tokens_of
    rate_limit: { name: tokens, rule: 10000/h, charge_denied: true }
