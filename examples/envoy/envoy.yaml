# Envoy 1.40 on port 8000, in front of an app on port 3000, limited by examples/rules.yaml.
# Run it with: envoy --config-path examples/envoy/envoy.yaml
static_resources:
  listeners:
    - address:
        socket_address: { address: 127.0.0.1, port_value: 8000 }
      additional_addresses:
        - address:
            socket_address: { address: "::1", port_value: 8000 }
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: api
                # The address is the connection's, and a path has one spelling.
                use_remote_address: true
                normalize_path: true
                merge_slashes: true
                path_with_escaped_slashes_action: REJECT_REQUEST
                route_config:
                  virtual_hosts:
                    - name: app
                      domains: ["*"]
                      routes:
                        - match: { prefix: / }
                          route: { cluster: app }
                http_filters:
                  # The caller's address, or on IPv6 its /64, in place of any header of that name.
                  - name: envoy.filters.http.header_mutation
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
                      mutations:
                        request_mutations:
                          - append:
                              header: { key: x-address, value: "%DOWNSTREAM_REMOTE_ADDRESS_WITHOUT_PORT(64)%" }
                              append_action: OVERWRITE_IF_EXISTS_OR_ADD

                  - name: envoy.filters.http.lua
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
                      default_source_code:
                        inline_string: |
                          -- Who is calling, and on which plan, comes from here and never from the
                          -- caller's own headers. This table stands in for your authentication.
                          local accounts = { ["example-key"] = { user = "acme", plan = "pro" } }

                          function envoy_on_request(request)
                            local headers = request:headers()
                            local account = accounts[headers:get("x-api-key")]
                              or { user = "ip:" .. headers:get("x-address"), plan = "free" }
                            headers:replace("x-user", account.user)
                            headers:replace("x-plan", account.plan)
                          end

                          -- The app says how many tokens it used.
                          function envoy_on_response(response)
                            local used = tonumber(response:headers():get("x-tokens-used") or 0)
                            response:streamInfo():dynamicMetadata():set("usage", "tokens", used or 0)
                          end

                  - name: envoy.filters.http.ratelimit
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
                      domain: api
                      rate_limit_service:
                        transport_api_version: V3
                        grpc_service:
                          envoy_grpc: { cluster_name: limits }
                      # By default Envoy admits a request after 20 ms, or on any error. The service
                      # has its own policy for an outage of Redis, and needs time to apply it.
                      timeout: 5s
                      failure_mode_deny: true
                      enable_x_ratelimit_headers: DRAFT_VERSION_03
                      enable_retry_after_header: true
                      rate_limits:
                        - actions:
                            - request_headers: { header_name: x-address, descriptor_key: remote_address }
                        - actions:
                            - request_headers: { header_name: x-address, descriptor_key: remote_address }
                            - header_value_match:
                                descriptor_key: path
                                descriptor_value: /login
                                headers:
                                  - name: ":path"
                                    string_match: { prefix: /login, ignore_case: true }
                        - actions:
                            - request_headers: { header_name: x-plan, descriptor_key: plan }
                            - request_headers: { header_name: x-user, descriptor_key: user }
                        # The token budget is checked before the request, and charged after the response.
                        - actions:
                            - request_headers: { header_name: x-user, descriptor_key: tokens_of }
                          hits_addend: { number: 0 }
                        - actions:
                            - request_headers: { header_name: x-user, descriptor_key: tokens_of }
                          hits_addend: { format: "%DYNAMIC_METADATA(usage:tokens)%" }
                          apply_on_stream_done: true

                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router

  clusters:
    - name: app
      load_assignment:
        cluster_name: app
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: { address: 127.0.0.1, port_value: 3000 }
    - name: limits
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config: { http2_protocol_options: {} }
      load_assignment:
        cluster_name: limits
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: { address: 127.0.0.1, port_value: 8081 }
