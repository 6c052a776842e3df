# These expect the scrape job to be named `hushbeat`. docs/runbook.md says what to do about each.
groups:
  - name: hushbeat
    rules:
      # A job that fails its checks at every start answers a scrape now and then, but sets the
      # cap only once it has passed them.
      - alert: HushbeatJobDown
        expr: >-
          (up{job="hushbeat"} unless on (job, instance) hushbeat_release_epsilon_cap > 0)
          or absent(up{job="hushbeat"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The job is not running, or cannot be scraped.

      # The gauge is itself a waiting time, so the rule needs no `for`.
      - alert: HushbeatReleaseOverdue
        expr: hushbeat_release_overdue_seconds > 600
        labels: {severity: critical}
        annotations:
          summary: A release is {{ $value | humanizeDuration }} overdue.

      - alert: HushbeatLagging
        expr: sum without (lane) (hushbeat_log_lag_records) > 10000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The job has been over 10,000 records behind the log for 15 minutes.

      # Good reports are counted only at their deadlines, a day apart in some plans, so this goes by
      # those read. No value goes in the text: counts are exact, and alerts travel further.
      - alert: HushbeatReportsRejected
        expr: >-
          sum without (outcome) (increase(hushbeat_reports_total{outcome="rejected"}[1h])) > 100
          > 0.01 * increase(hushbeat_reports_read_total[1h])
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of the last hour's reports were rejected.

      # Over twice the plan's volume or under half of it, and by more than chance.
      - alert: HushbeatVolumeOffPlan
        expr: >-
          sum without (cohort, revision) (hushbeat_span_reports)
          > 2 * hushbeat_span_reports_expected + 6 * sqrt(hushbeat_span_reports_expected) + 10
          or sum without (cohort, revision) (hushbeat_span_reports)
          < 0.5 * hushbeat_span_reports_expected - 3 * sqrt(hushbeat_span_reports_expected)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Reports on {{ $labels.question }} are far from the number that the plan expects.

      # Cohorts differ in size, so each is held to its own last week, once it has a day's history.
      # One span is enough to skew a release, so the rule has no `for`.
      - alert: HushbeatCohortSurge
        expr: >-
          (hushbeat_span_reports - avg_over_time(hushbeat_span_reports[7d]))
          > 6 * sqrt(avg_over_time(hushbeat_span_reports[7d])) + 10
          > 6 * stddev_over_time(hushbeat_span_reports[7d])
          and count_over_time(hushbeat_span_reports[6d] offset 1d)
        labels: {severity: warning}
        annotations:
          summary: The cohort {{ $labels.cohort }} sent far more reports in one span than it usually does.

      # The job compares each cell with its share, and exports only those that are far over it.
      - alert: HushbeatCellOverShare
        expr: hushbeat_span_reports_over_share
        labels: {severity: warning}
        annotations:
          summary: The cell {{ $labels.cohort }} sent far more reports in one span than its size in the plan implies.

      - alert: HushbeatCapNearlySpent
        expr: hushbeat_release_epsilon_spent / hushbeat_release_epsilon_cap > 0.8
        labels: {severity: warning}
        annotations:
          summary: Releases have spent {{ $value | humanizePercentage }} of the lifetime cap.

      # The rest are for the leader of secure aggregation, and are silent under the local model.
      - alert: HushbeatHelperAway
        expr: hushbeat_helper_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The helper at {{ $labels.helper }} does not answer, so releases wait.

      # The second half is for a gap that came before the first scrape.
      - alert: HushbeatAggregatorsDisagree
        expr: >-
          increase(hushbeat_disagreements_total[1h]) > 0
          or (hushbeat_disagreements_total > 0 unless hushbeat_disagreements_total offset 1h)
        labels: {severity: critical}
        annotations:
          summary: The leader and the helper summed different reports, so readers see a gap.

      - alert: HushbeatProofsRejected
        expr: >-
          sum without (reason)
          (increase(hushbeat_rejected_total{reason=~"bad-proof|bad-seal"}[1h])) > 10
          > 0.001 * increase(hushbeat_reports_read_total[1h])
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 0.1% of the last hour's reports had a bad seal or proof.

      # Neither a retry nor damage on the way causes one, so one is enough.
      - alert: HushbeatReportsConflicting
        expr: increase(hushbeat_rejected_total{reason="conflicting"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: A report came again with another share for the leader.
