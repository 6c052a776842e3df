# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a helper that stops, beside one that is well and one that never passes its checks
    interval: 1m
    input_series:
      - {series: 'up{job="hushbeat-helper", instance="stops"}', values: 1x9 0x20}
      - {series: 'hushbeat_release_epsilon_cap{job="hushbeat-helper", instance="stops"}', values: 5x9 stale}
      - {series: 'up{job="hushbeat-helper", instance="well"}', values: 1x30}
      - {series: 'hushbeat_release_epsilon_cap{job="hushbeat-helper", instance="well"}', values: 5x30}
      - {series: 'up{job="hushbeat-helper", instance="fails"}', values: 1x30}
      - {series: 'hushbeat_release_epsilon_cap{job="hushbeat-helper", instance="fails"}', values: 0x30}
    alert_rule_test:
      - {alertname: HelperDown, eval_time: 4m, exp_alerts: []}
      - alertname: HelperDown
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, job: hushbeat-helper, instance: fails}
            exp_annotations: &down
              summary: The helper is not running, or cannot be scraped.
          - exp_labels: {severity: critical, job: hushbeat-helper, instance: stops}
            exp_annotations: *down

  - name: no target at all
    interval: 1m
    input_series:
      - {series: 'up{job="hushbeat"}', values: 1x10}
    alert_rule_test:
      - alertname: HelperDown
        eval_time: 6m
        exp_alerts:
          - {exp_labels: {severity: critical, job: hushbeat-helper}, exp_annotations: *down}

  - name: a leader that stops sending marks, late in the budget
    interval: 1m
    input_series:
      - {series: 'hushbeat_release_overdue_seconds{job="hushbeat-helper"}', values: 0+60x20}
      - {series: 'hushbeat_release_epsilon_spent{job="hushbeat-helper"}', values: 8x10 9x10}
      - {series: 'hushbeat_release_epsilon_cap{job="hushbeat-helper"}', values: 10x20}
    alert_rule_test:
      - {alertname: HelperNodesOverdue, eval_time: 10m, exp_alerts: []}
      - alertname: HelperNodesOverdue
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, job: hushbeat-helper}
            exp_annotations: {summary: The helper's part of a release is 11m 0s overdue.}
      - {alertname: HelperCapNearlySpent, eval_time: 10m, exp_alerts: []}
      - alertname: HelperCapNearlySpent
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: hushbeat-helper}
            exp_annotations: {summary: The helper's nodes have spent 90% of the lifetime cap.}

  - name: one refusal and one conflict each show, and then clear
    interval: 1m
    input_series:
      - {series: 'hushbeat_helper_refusals_total{reason="wrong-token"}', values: 0x9 1x80}
      - {series: 'hushbeat_helper_refusals_total{reason="too-early"}', values: 0x90}
      - {series: 'hushbeat_helper_verdicts_total{verdict="conflicting"}', values: 0x9 1x80}
      - {series: 'hushbeat_helper_verdicts_total{verdict="accepted"}', values: 0+1000x90}
    alert_rule_test:
      - {alertname: HelperRefusing, eval_time: 9m, exp_alerts: []}
      - alertname: HelperRefusing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, reason: wrong-token}
            exp_annotations: {summary: The helper has refused requests as wrong-token.}
      - {alertname: HelperRefusing, eval_time: 30m, exp_alerts: []}
      - {alertname: HelperReportsConflicting, eval_time: 9m, exp_alerts: []}
      - alertname: HelperReportsConflicting
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, verdict: conflicting}
            exp_annotations: {summary: "The leader asked about a report again, with another share."}
      - {alertname: HelperReportsConflicting, eval_time: 75m, exp_alerts: []}

  - name: bad proofs count by their share, and only beyond a handful
    interval: 1m
    input_series:
      - {series: 'hushbeat_helper_verdicts_total{instance="many", verdict="accepted"}', values: 0+1000x90}
      - {series: 'hushbeat_helper_verdicts_total{instance="many", verdict="bad-proof"}', values: 0+1x90}
      - {series: 'hushbeat_helper_verdicts_total{instance="many", verdict="bad-seal"}', values: 0+1x90}
      - {series: 'hushbeat_helper_verdicts_total{instance="rare", verdict="accepted"}', values: 0+9000x90}
      - {series: 'hushbeat_helper_verdicts_total{instance="rare", verdict="bad-proof"}', values: 0+1x90}
      - {series: 'hushbeat_helper_verdicts_total{instance="few", verdict="accepted"}', values: 0+1x90}
      - {series: 'hushbeat_helper_verdicts_total{instance="few", verdict="bad-proof"}', values: 0x29 5x60}
    alert_rule_test:
      - alertname: HelperProofsRejected
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, instance: many}
            exp_annotations: {summary: Over 0.1% of the last hour's reports had a bad seal or proof.}
