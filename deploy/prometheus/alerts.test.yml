# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a job that stops, beside one that is well and one that fails at every start
    interval: 1m
    input_series:
      - {series: 'up{job="hushbeat", instance="stops"}', values: 1x9 0x20}
      - {series: 'hushbeat_release_epsilon_cap{job="hushbeat", instance="stops"}', values: 5x9 stale}
      - {series: 'up{job="hushbeat", instance="well"}', values: 1x30}
      - {series: 'hushbeat_release_epsilon_cap{job="hushbeat", instance="well"}', values: 5x30}
      - {series: 'up{job="hushbeat", instance="fails"}', values: 0 1 0 1 0 1 0x24}
      - series: 'hushbeat_release_epsilon_cap{job="hushbeat", instance="fails"}'
        values: _ 0 stale 0 stale 0 stale
    alert_rule_test:
      - {alertname: HushbeatJobDown, eval_time: 4m, exp_alerts: []}
      - alertname: HushbeatJobDown
        eval_time: 6m
        exp_alerts:
          - &fails
            exp_labels: {severity: critical, job: hushbeat, instance: fails}
            exp_annotations: &down
              summary: The job is not running, or cannot be scraped.
      - alertname: HushbeatJobDown
        eval_time: 16m
        exp_alerts:
          - *fails
          - exp_labels: {severity: critical, job: hushbeat, instance: stops}
            exp_annotations: *down

  - name: no target at all
    interval: 1m
    input_series:
      - {series: 'up{job="another"}', values: 1x10}
    alert_rule_test:
      - alertname: HushbeatJobDown
        eval_time: 6m
        exp_alerts:
          - {exp_labels: {severity: critical, job: hushbeat}, exp_annotations: *down}

  - name: a stuck job that recovers
    interval: 1m
    input_series:
      - {series: hushbeat_release_overdue_seconds, values: 0+60x12 0}
    alert_rule_test:
      - {alertname: HushbeatReleaseOverdue, eval_time: 10m, exp_alerts: []}
      - alertname: HushbeatReleaseOverdue
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: A release is 11m 0s overdue.}
      - {alertname: HushbeatReleaseOverdue, eval_time: 13m, exp_alerts: []}

  - name: a burst passes, and lasting lag over two lanes does not
    interval: 1m
    input_series:
      - {series: 'hushbeat_log_lag_records{lane="0"}', values: 900000x9 0x9 6000x20}
      - {series: 'hushbeat_log_lag_records{lane="1"}', values: 0x19 6000x20}
    alert_rule_test:
      - {alertname: HushbeatLagging, eval_time: 9m, exp_alerts: []}
      - {alertname: HushbeatLagging, eval_time: 34m, exp_alerts: []}
      - alertname: HushbeatLagging
        eval_time: 36m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The job has been over 10,000 records behind the log for 15 minutes.

  - name: rejections matter when they are both many and a large share
    interval: 1m
    input_series:
      - {series: 'hushbeat_reports_read_total{instance="bad"}', values: 0+1020x90}
      - {series: 'hushbeat_reports_total{instance="bad", outcome="rejected"}', values: 0+20x90}
      - {series: 'hushbeat_reports_read_total{instance="busy"}', values: 0+9020x90}
      - {series: 'hushbeat_reports_total{instance="busy", outcome="rejected"}', values: 0+20x90}
      - {series: 'hushbeat_reports_read_total{instance="idle"}', values: 0+1x90}
      - {series: 'hushbeat_reports_total{instance="idle", outcome="rejected"}', values: 0+1x90}
    alert_rule_test:
      - {alertname: HushbeatReportsRejected, eval_time: 15m, exp_alerts: []}
      - alertname: HushbeatReportsRejected
        eval_time: 90m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: Over 1% of the last hour's reports were rejected.}

  - name: a flood and a silence are off the plan, but late reports and a tiny fleet are not
    interval: 1m
    input_series:
      - {series: 'hushbeat_span_reports_expected{question="flood"}', values: 10400x40}
      - {series: 'hushbeat_span_reports{question="flood", revision="0", cohort="a"}', values: 5200x40}
      - {series: 'hushbeat_span_reports{question="flood", revision="0", cohort="b"}', values: 17000x40}
      - {series: 'hushbeat_span_reports_expected{question="silent"}', values: 10400x40}
      - {series: 'hushbeat_span_reports{question="silent", revision="0", cohort="a"}', values: 0x40}
      - {series: 'hushbeat_span_reports_expected{question="late"}', values: 10400x40}
      - {series: 'hushbeat_span_reports{question="late", revision="0", cohort="a"}', values: 3000x40}
      - {series: 'hushbeat_span_reports{question="late", revision="1", cohort="a"}', values: 7500x40}
      - {series: 'hushbeat_span_reports_expected{question="tiny"}', values: 2x40}
      - {series: 'hushbeat_span_reports{question="tiny", revision="0", cohort="a"}', values: 0x40}
      - {series: 'hushbeat_span_reports_expected{question="counted elsewhere"}', values: 10400x40}
    alert_rule_test:
      - {alertname: HushbeatVolumeOffPlan, eval_time: 29m, exp_alerts: []}
      - alertname: HushbeatVolumeOffPlan
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, question: flood}
            exp_annotations: {summary: Reports on flood are far from the number that the plan expects.}
          - exp_labels: {severity: warning, question: silent}
            exp_annotations: {summary: Reports on silent are far from the number that the plan expects.}

  - name: 100 more reports show in a small cohort, but not in a large, a restless or a new one
    interval: 5m
    input_series:
      - {series: 'hushbeat_span_reports{cohort="small"}', values: 200x299 300x2 200}
      - {series: 'hushbeat_span_reports{cohort="large"}', values: 3470x299 3570x2 3470}
      - {series: 'hushbeat_span_reports{cohort="restless"}', values: 100x149 300x149 300x3}
      - {series: 'hushbeat_span_reports{cohort="new"}', values: _x100 200x199 300x2 200}
    alert_rule_test:
      - {alertname: HushbeatCohortSurge, eval_time: 24h55m, exp_alerts: []}
      - alertname: HushbeatCohortSurge
        eval_time: 25h1m
        exp_alerts:
          - exp_labels: {severity: warning, cohort: small}
            exp_annotations:
              summary: The cohort small sent far more reports in one span than it usually does.
      - {alertname: HushbeatCohortSurge, eval_time: 25h16m, exp_alerts: []}

  - name: a cell is over its share for one span
    interval: 1m
    input_series:
      - {series: 'hushbeat_span_reports_over_share{cohort="islands/65+"}', values: _ 9 stale}
    alert_rule_test:
      - alertname: HushbeatCellOverShare
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, cohort: islands/65+}
            exp_annotations:
              summary: The cell islands/65+ sent far more reports in one span than its size in the plan implies.
      - {alertname: HushbeatCellOverShare, eval_time: 2m, exp_alerts: []}

  - name: a cap, no cap, and a job that is still starting
    interval: 1m
    input_series:
      - {series: 'hushbeat_release_epsilon_spent{instance="capped"}', values: 8 9}
      - {series: 'hushbeat_release_epsilon_cap{instance="capped"}', values: 10 10}
      - {series: 'hushbeat_release_epsilon_spent{instance="uncapped"}', values: 900 900}
      - {series: 'hushbeat_release_epsilon_cap{instance="uncapped"}', values: Inf Inf}
      - {series: 'hushbeat_release_epsilon_spent{instance="starting"}', values: 0 0}
      - {series: 'hushbeat_release_epsilon_cap{instance="starting"}', values: 0 0}
    alert_rule_test:
      - {alertname: HushbeatCapNearlySpent, eval_time: 0m, exp_alerts: []}
      - alertname: HushbeatCapNearlySpent
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, instance: capped}
            exp_annotations: {summary: Releases have spent 90% of the lifetime cap.}

  - name: a helper that restarts, and one that stays away
    interval: 1m
    input_series:
      - {series: 'hushbeat_helper_up{helper="https://restarts"}', values: 1x4 0x2 1x12}
      - {series: 'hushbeat_helper_up{helper="https://away"}', values: 1x4 0x15}
    alert_rule_test:
      - {alertname: HushbeatHelperAway, eval_time: 9m, exp_alerts: []}
      - alertname: HushbeatHelperAway
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, helper: "https://away"}
            exp_annotations: {summary: "The helper at https://away does not answer, so releases wait."}

  - name: a disagreement shows for an hour, even one from before the first scrape
    interval: 1m
    input_series:
      - {series: 'hushbeat_disagreements_total{instance="agrees"}', values: 0x150}
      - {series: 'hushbeat_disagreements_total{instance="early"}', values: 1x150}
      - {series: 'hushbeat_disagreements_total{instance="later"}', values: 0x69 1x80}
    alert_rule_test:
      - alertname: HushbeatAggregatorsDisagree
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, instance: early}
            exp_annotations: &disagree
              summary: The leader and the helper summed different reports, so readers see a gap.
      - alertname: HushbeatAggregatorsDisagree
        eval_time: 70m
        exp_alerts:
          - {exp_labels: {severity: critical, instance: later}, exp_annotations: *disagree}
      - {alertname: HushbeatAggregatorsDisagree, eval_time: 140m, exp_alerts: []}

  - name: bad proofs count by their share and beyond a handful, and one conflict is enough
    interval: 1m
    input_series:
      - {series: 'hushbeat_reports_read_total{instance="many"}', values: 0+1000x90}
      - {series: 'hushbeat_rejected_total{instance="many", reason="bad-proof"}', values: 0+1x90}
      - {series: 'hushbeat_rejected_total{instance="many", reason="bad-seal"}', values: 0+1x90}
      - {series: 'hushbeat_rejected_total{instance="many", reason="conflicting"}', values: 0x90}
      - {series: 'hushbeat_reports_read_total{instance="rare"}', values: 0+9000x90}
      - {series: 'hushbeat_rejected_total{instance="rare", reason="bad-proof"}', values: 0+1x90}
      - {series: 'hushbeat_rejected_total{instance="rare", reason="foreign"}', values: 0+900x90}
      - {series: 'hushbeat_reports_read_total{instance="few"}', values: 0+1x90}
      - {series: 'hushbeat_rejected_total{instance="few", reason="bad-proof"}', values: 0x29 5x60}
      - {series: 'hushbeat_rejected_total{instance="few", reason="conflicting"}', values: 0x29 1x60}
    alert_rule_test:
      - alertname: HushbeatProofsRejected
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, instance: many}
            exp_annotations: {summary: Over 0.1% of the last hour's reports had a bad seal or proof.}
      - {alertname: HushbeatReportsConflicting, eval_time: 29m, exp_alerts: []}
      - alertname: HushbeatReportsConflicting
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: few, reason: conflicting}
            exp_annotations: {summary: A report came again with another share for the leader.}
