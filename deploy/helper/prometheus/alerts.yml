# These expect the scrape job to be named `hushbeat-helper`. docs/helper.md says what to do about
# each. No count goes in a text: counts are exact, and alerts travel further than metrics.
groups:
  - name: hushbeat-helper
    rules:
      # A helper that fails its checks at every start answers a scrape now and then, but sets the
      # cap only once it has passed them.
      - alert: HelperDown
        expr: >-
          (up{job="hushbeat-helper"} unless on (job, instance) hushbeat_release_epsilon_cap > 0)
          or absent(up{job="hushbeat-helper"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The helper is not running, or cannot be scraped.

      # Only the leader's marks move the helper on, so this also tells of a leader that is away.
      - alert: HelperNodesOverdue
        expr: hushbeat_release_overdue_seconds{job="hushbeat-helper"} > 600
        labels: {severity: critical}
        annotations:
          summary: The helper's part of a release is {{ $value | humanizeDuration }} overdue.

      - alert: HelperRefusing
        expr: increase(hushbeat_helper_refusals_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The helper has refused requests as {{ $labels.reason }}.

      - alert: HelperProofsRejected
        expr: >-
          sum without (verdict)
          (increase(hushbeat_helper_verdicts_total{verdict=~"bad-proof|bad-seal"}[1h])) > 10
          > 0.001 * sum without (verdict) (increase(hushbeat_helper_verdicts_total[1h]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 0.1% of the last hour's reports had a bad seal or proof.

      # Neither a retry nor damage on the way causes one, so one is enough.
      - alert: HelperReportsConflicting
        expr: increase(hushbeat_helper_verdicts_total{verdict="conflicting"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: The leader asked about a report again, with another share.

      - alert: HelperCapNearlySpent
        expr: >-
          hushbeat_release_epsilon_spent{job="hushbeat-helper"} / hushbeat_release_epsilon_cap > 0.8
        labels: {severity: warning}
        annotations:
          summary: The helper's nodes have spent {{ $value | humanizePercentage }} of the lifetime cap.
