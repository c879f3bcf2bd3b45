openapi: 3.1.0
info:
  title: sliding-window
  version: "1"
  description: Rate limits over HTTP, by the descriptors and rules of envoyproxy/ratelimit.
  license: { name: MIT, identifier: MIT }
servers:
  - url: http://127.0.0.1:8080
security: [{}, bearer: [], header: []]

paths:
  /json:
    post:
      operationId: charge
      summary: Charges all of a request's limits, or none
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/Request" }
            example:
              domain: api
              descriptors: [{ entries: [{ key: remote_address, value: 192.0.2.1 }] }]
      responses:
        "200":
          description: Admitted.
          content: &decision
            application/json: { schema: { $ref: "#/components/schemas/Decision" } }
        "429": { description: "Denied, or past one of the service's bounds.", content: *decision }
        default: { $ref: "#/components/responses/Error" }

  /holds:
    post:
      operationId: hold
      summary: Takes each descriptor's cost as an estimate, on all of its limits or none
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/Request" }
            example:
              domain: api
              descriptors:
                - entries: [{ key: plan, value: pro }, { key: user, value: acme }]
                - entries: [{ key: tokens_of, value: acme }]
                  hitsAddend: 4000
      responses:
        "200":
          description: Admitted. If the hold is never settled, its estimates stand.
          headers: &headers
            RateLimit-Policy: { schema: { type: string } }
            RateLimit: { schema: { type: string } }
            Retry-After: { schema: { type: integer }, description: "After a denial, in seconds." }
          content:
            application/json: { schema: { $ref: "#/components/schemas/Hold" } }
        "429":
          description: Denied, or past one of the service's bounds. Nothing was taken.
          headers: *headers
          content: *decision
        "503":
          description: Redis is out, and the policy is `closed`.
          headers: *headers
          content: *decision
        default: { $ref: "#/components/responses/Error" }

  /holds/settle:
    post:
      operationId: settle
      summary: Replaces a hold's estimates with its usage
      description: >-
        Any instance can settle any hold, and usage is recorded even past a limit. A settlement is
        safe to send again for 15 minutes, while its charge counts. An hour after the hold was
        taken, its usage is charged and its estimates stand as well.
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/Report" }
            example: { token: the hold's token, usage: [null, 1234] }
      responses:
        "200":
          description: The usage is recorded.
          content: &settlement
            application/json: { schema: { $ref: "#/components/schemas/Settlement" } }
        "202":
          description: Redis is out. This instance keeps the settlement, and tries it for 10 minutes.
          content: *settlement
        "429": { description: "Past one of the service's bounds. Send it again.", content: *decision }
        default: { $ref: "#/components/responses/Error" }

components:
  securitySchemes:
    bearer: { type: http, scheme: bearer }
    header: { type: apiKey, in: header, name: Sliding-Window-Token }

  responses:
    Error:
      description: 400 for a bad request, 401 for a wrong bearer token, or 500 if Redis refuses the call.
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties: { error: { type: string } }

  schemas:
    Request:
      description: Envoy's RateLimitRequest as protobuf JSON, so names such as `hits_addend` work too.
      type: object
      required: [domain, descriptors]
      properties:
        domain: { type: string, minLength: 1 }
        descriptors:
          type: array
          minItems: 1
          maxItems: 64
          items: { $ref: "#/components/schemas/Descriptor" }
        hitsAddend:
          description: The cost of each descriptor that has none of its own. 0 stands for 1.
          type: integer
          minimum: 0
          maximum: 4294967295
    Descriptor:
      type: object
      required: [entries]
      properties:
        entries:
          type: array
          maxItems: 32
          items:
            type: object
            required: [key, value]
            properties: { key: { type: string }, value: { type: string } }
        hitsAddend:
          description: Its cost. 0 only checks that something remains.
          type: integer
          format: int64
          minimum: 0
        limit:
          description: Takes the place of the rules' limit.
          type: object
          required: [unit]
          properties: &limit
            requestsPerUnit: { type: integer, minimum: 0, maximum: 4294967295 }
            unit: { type: string, enum: [SECOND, MINUTE, HOUR, DAY, WEEK, MONTH, YEAR] }
            unitMultiplier: { type: integer, minimum: 1, maximum: 4294967295 }
    Decision:
      type: object
      required: [overallCode]
      properties:
        overallCode: { $ref: "#/components/schemas/Code" }
        statuses:
          description: One for each descriptor, about its tightest limit. A number that is 0 is left out.
          type: array
          items:
            type: object
            required: [code]
            properties:
              code: { $ref: "#/components/schemas/Code" }
              currentLimit:
                allOf:
                  - { type: object, properties: *limit }
                  - { type: object, properties: { name: { type: string } } }
              limitRemaining: { type: integer }
              durationUntilReset: { type: string, examples: [13s] }
    Code: { type: string, enum: [OK, OVER_LIMIT] }
    Hold:
      allOf:
        - $ref: "#/components/schemas/Decision"
        - type: object
          required: [token]
          properties:
            token:
              description: It holds the request's descriptors, and is not encrypted. Keep it on your servers.
              type: string
    Report:
      type: object
      required: [token, usage]
      properties:
        token: { type: string }
        usage:
          description: >-
            What each descriptor used in all, in the hold's order. A fraction is rounded up, 0 gives
            the estimate back, and null lets it stand.
          type: array
          items: { type: [number, "null"], minimum: 0 }
    Settlement:
      type: object
      required: [settlement]
      properties:
        settlement: { type: string, enum: [recorded, kept] }
