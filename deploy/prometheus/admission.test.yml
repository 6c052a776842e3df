rule_files: [admission.yml]
evaluation_interval: 1m
tests:
  - name: one replica of each is enough, and none is not
    interval: 1m
    input_series:
      - {series: 'up{job="hushbeat-gateway", instance="a"}', values: 0x60}
      - {series: 'up{job="hushbeat-gateway", instance="b"}', values: 1x30 0x29}
      - {series: 'up{job="hushbeat-issuer", instance="a"}', values: 0x60}
      - {series: 'up{job="hushbeat-issuer", instance="b"}', values: 1x30 stale}
    alert_rule_test:
      - {eval_time: 34m, alertname: HushbeatGatewayDown, exp_alerts: []}
      - eval_time: 40m
        alertname: HushbeatGatewayDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No gateway is running, or none can be scraped."}
      - {eval_time: 40m, alertname: HushbeatIssuerDown, exp_alerts: []}
      - eval_time: 50m
        alertname: HushbeatIssuerDown
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "No issuer is running, or none can be scraped."}

  - name: one failed pack, and later a log that stays away
    interval: 1m
    input_series:
      - {series: 'hushbeat_gateway_pack_failures_total{cause="log"}', values: 0x5 1x24 2+1x20}
      - {series: 'hushbeat_gateway_pack_failures_total{cause="store"}', values: 0x51}
    alert_rule_test:
      - {eval_time: 9m, alertname: HushbeatGatewayNotStoring, exp_alerts: []}
      - {eval_time: 17m, alertname: HushbeatGatewayNotStoring, exp_alerts: []}
      - eval_time: 45m
        alertname: HushbeatGatewayNotStoring
        exp_alerts:
          - exp_labels: {cause: log, severity: critical}
            exp_annotations:
              summary: The gateway cannot write to its log, and tells devices to try again.

  - name: full packs, then the gateway's connections, then the issuer's
    interval: 1m
    input_series:
      - series: hushbeat_gateway_reports_total{job="hushbeat-gateway", outcome="full"}
        values: 0x20 10+10x19 200x60
      - {series: 'hushbeat_gateway_connections{job="hushbeat-gateway"}', values: 80x60 95x19 80x20}
      - {series: 'hushbeat_gateway_connections_limit{job="hushbeat-gateway"}', values: 100x101}
      - {series: 'hushbeat_issuer_connections{job="hushbeat-issuer"}', values: 80x80 95x20}
      - {series: 'hushbeat_issuer_connections_limit{job="hushbeat-issuer"}', values: 100x101}
    alert_rule_test:
      - {eval_time: 20m, alertname: HushbeatAdmissionFull, exp_alerts: []}
      - eval_time: 35m
        alertname: HushbeatAdmissionFull
        exp_alerts: &gateway-full
          - exp_labels: {job: hushbeat-gateway, severity: warning}
            exp_annotations:
              summary: A replica of hushbeat-gateway is at its limit of reports or connections.
      - {eval_time: 55m, alertname: HushbeatAdmissionFull, exp_alerts: []}
      - {eval_time: 75m, alertname: HushbeatAdmissionFull, exp_alerts: *gateway-full}
      - eval_time: 95m
        alertname: HushbeatAdmissionFull
        exp_alerts:
          - exp_labels: {job: hushbeat-issuer, severity: warning}
            exp_annotations:
              summary: A replica of hushbeat-issuer is at its limit of reports or connections.

  - name: an issuer goes away, the keys run out, and it comes back with others
    interval: 1m
    input_series:
      - {series: 'hushbeat_gateway_issuer_up{issuer="tokens"}', values: 1x10 0x39 1x10}
      - series: hushbeat_gateway_token_keys_left_seconds{plan="pulse"}
        values: 1800x10 1740-60x29 0x20
      - {series: hushbeat_gateway_token_key_conflicts, values: 0x50 2x10}
    alert_rule_test:
      - {eval_time: 20m, alertname: HushbeatIssuerUnreachable, exp_alerts: []}
      - eval_time: 30m
        alertname: HushbeatIssuerUnreachable
        exp_alerts:
          - exp_labels: {issuer: tokens, severity: warning}
            exp_annotations: {summary: A gateway cannot get token keys from tokens.}
      - {eval_time: 40m, alertname: HushbeatTokenKeyMissing, exp_alerts: []}
      - eval_time: 50m
        alertname: HushbeatTokenKeyMissing
        exp_alerts:
          - exp_labels: {plan: pulse, severity: critical}
            exp_annotations: {summary: A gateway has no token key for an open period of pulse.}
      - {eval_time: 50m, alertname: HushbeatTokenKeyChanged, exp_alerts: []}
      - eval_time: 52m
        alertname: HushbeatTokenKeyChanged
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The issuer has changed its name or a period's key, so its new tokens are refused.

  - name: a small share of refusals, and then a large one
    interval: 1m
    input_series:
      - {series: 'hushbeat_gateway_reports_total{outcome="stored"}', values: 0+1000x120}
      - {series: 'hushbeat_gateway_reports_total{outcome="too-late"}', values: 0+100x120}
      - {series: 'hushbeat_gateway_reports_total{outcome="spent-token"}', values: 0+5x60 400+100x59}
      - {series: 'hushbeat_gateway_ohttp_requests_total{outcome="opened"}', values: 0+1000x120}
      - series: hushbeat_gateway_ohttp_requests_total{outcome="unopened"}
        values: 0+5x60 400+100x59
      - {series: 'hushbeat_issuer_token_requests_total{outcome="issued"}', values: 0+1000x120}
      - {series: 'hushbeat_issuer_token_requests_total{outcome="bad-jwt"}', values: 0+30x60 2000+200x59}
    alert_rule_test:
      - {eval_time: 60m, alertname: HushbeatTokensRefused, exp_alerts: []}
      - {eval_time: 60m, alertname: HushbeatRequestsUnopened, exp_alerts: []}
      - {eval_time: 60m, alertname: HushbeatAccountsRefused, exp_alerts: []}
      - eval_time: 100m
        alertname: HushbeatTokensRefused
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Over 1% of the last hour's reports had a missing, bad or spent token.
      - eval_time: 100m
        alertname: HushbeatRequestsUnopened
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Over 1% of the last hour's Oblivious HTTP requests could not be opened.
      - eval_time: 100m
        alertname: HushbeatAccountsRefused
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Over 5% of the last hour's requests for tokens had a bad JWT or no quota left.

  - name: a few refusals on a quiet day
    interval: 1m
    input_series:
      - {series: 'hushbeat_gateway_reports_total{outcome="bad-token"}', values: 0+1x90}
      - {series: 'hushbeat_gateway_ohttp_requests_total{outcome="unopened"}', values: 0+1x90}
      - {series: 'hushbeat_issuer_token_requests_total{outcome="over-quota"}', values: 0+1x90}
    alert_rule_test:
      - {eval_time: 90m, alertname: HushbeatTokensRefused, exp_alerts: []}
      - {eval_time: 90m, alertname: HushbeatRequestsUnopened, exp_alerts: []}
      - {eval_time: 90m, alertname: HushbeatAccountsRefused, exp_alerts: []}

  - name: the issuer loses its database, and later the identity provider
    interval: 1m
    input_series:
      - {series: hushbeat_issuer_store_up, values: 1x10 0x19 1x40}
      - {series: hushbeat_issuer_jwks_up, values: 1x50 0x20}
    alert_rule_test:
      - {eval_time: 15m, alertname: HushbeatIssuerImpaired, exp_alerts: []}
      - eval_time: 25m
        alertname: HushbeatIssuerImpaired
        exp_alerts: &impaired
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: An issuer cannot reach its database, or the identity provider's keys.
      - {eval_time: 45m, alertname: HushbeatIssuerImpaired, exp_alerts: []}
      - {eval_time: 65m, alertname: HushbeatIssuerImpaired, exp_alerts: *impaired}
