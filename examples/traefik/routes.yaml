http:
  # Who is calling, and on which plan, comes from here and never from the caller's own headers.
  # The choice between these routers stands in for your authentication.
  routers:
    acme:
      rule: Header(`X-Api-Key`, `example-key`)
      middlewares: [acme, limits]
      service: app
    anyone:
      rule: PathPrefix(`/`)
      priority: 1
      middlewares: [anonymous, limits]
      service: app

  middlewares:
    acme:
      headers:
        customRequestHeaders: { X-User: acme, X-Plan: pro }
    anonymous:
      headers:
        # An empty value removes the header.
        customRequestHeaders: { X-User: "", X-Plan: "" }
    limits:
      forwardAuth:
        address: http://127.0.0.1:8080/forward-auth/api
        trustForwardHeader: false
        authRequestHeaders: [X-User, X-Plan]
        # Traefik relays a denial whole. After an admission it gives these to the app only.
        authResponseHeaders: [RateLimit, RateLimit-Policy]

  services:
    app:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:3000
