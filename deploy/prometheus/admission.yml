# These expect scrape jobs named `hushbeat-gateway` and `hushbeat-issuer`, with a target for each
# replica. docs/runbook.md says what to do about each. No count goes in a text: alerts travel.
groups:
  - name: hushbeat-admission
    rules:
      - alert: HushbeatGatewayDown
        expr: absent(up{job="hushbeat-gateway"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No gateway is running, or none can be scraped.

      # Devices fetch a period ahead, so this is less urgent.
      - alert: HushbeatIssuerDown
        expr: absent(up{job="hushbeat-issuer"} == 1)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No issuer is running, or none can be scraped.

      # A pack can take minutes to fail, hence the range. One failure ages out before `for` ends.
      - alert: HushbeatGatewayNotStoring
        expr: sum by (cause) (increase(hushbeat_gateway_pack_failures_total[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The gateway cannot write to its {{ $labels.cause }}, and tells devices to try again.

      - alert: HushbeatAdmissionFull
        expr: >-
          sum by (job) (increase(hushbeat_gateway_reports_total{outcome="full"}[5m])) > 0
          or max by (job) (hushbeat_gateway_connections / hushbeat_gateway_connections_limit) > 0.9
          or max by (job) (hushbeat_issuer_connections / hushbeat_issuer_connections_limit) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A replica of {{ $labels.job }} is at its limit of reports or connections.

      - alert: HushbeatIssuerUnreachable
        expr: min by (issuer) (hushbeat_gateway_issuer_up) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A gateway cannot get token keys from {{ $labels.issuer }}.

      - alert: HushbeatTokenKeyMissing
        expr: min by (plan) (hushbeat_gateway_token_keys_left_seconds) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A gateway has no token key for an open period of {{ $labels.plan }}.

      - alert: HushbeatTokenKeyChanged
        expr: max(hushbeat_gateway_token_key_conflicts) > 0
        labels: {severity: critical}
        annotations:
          summary: The issuer has changed its name or a period's key, so its new tokens are refused.

      - alert: HushbeatTokensRefused
        expr: >-
          sum(increase(hushbeat_gateway_reports_total{outcome=~"(no|bad|spent)-token"}[1h])) > 100
          > 0.01 * sum(increase(hushbeat_gateway_reports_total[1h]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of the last hour's reports had a missing, bad or spent token.

      - alert: HushbeatRequestsUnopened
        expr: >-
          sum(increase(hushbeat_gateway_ohttp_requests_total{outcome="unopened"}[1h])) > 100
          > 0.01 * sum(increase(hushbeat_gateway_ohttp_requests_total[1h]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of the last hour's Oblivious HTTP requests could not be opened.

      - alert: HushbeatIssuerImpaired
        expr: min(hushbeat_issuer_store_up) == 0 or min(hushbeat_issuer_jwks_up) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: An issuer cannot reach its database, or the identity provider's keys.

      - alert: HushbeatAccountsRefused
        expr: >-
          sum(increase(hushbeat_issuer_token_requests_total{outcome=~"bad-jwt|over-quota"}[1h])) > 100
          > 0.05 * sum(increase(hushbeat_issuer_token_requests_total[1h]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of the last hour's requests for tokens had a bad JWT or no quota left.
