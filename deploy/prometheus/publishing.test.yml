rule_files: [publishing.yml]
evaluation_interval: 1m
tests:
  - name: a publisher that keeps up, then loses its target, then stops
    interval: 1m
    input_series:
      - series: up{job="hushbeat-publish"}
        values: 1x40 0x20
      - series: hushbeat_publish_caught_up_timestamp_seconds{job="hushbeat-publish"}
        values: 0+60x20 1200x19
    alert_rule_test:
      - {eval_time: 25m, alertname: HushbeatPublisherBehind, exp_alerts: []}
      - eval_time: 35m
        alertname: HushbeatPublisherBehind
        exp_alerts:
          - exp_labels: {job: hushbeat-publish, severity: warning}
            exp_annotations:
              summary: The publisher has not caught up with its store for over 10 minutes.
      - {eval_time: 43m, alertname: HushbeatPublisherDown, exp_alerts: []}
      - eval_time: 50m
        alertname: HushbeatPublisherDown
        exp_alerts:
          - exp_labels: {job: hushbeat-publish, severity: warning}
            exp_annotations: {summary: "The publisher is not running, or cannot be scraped."}

  - name: a hand-over that the publisher was not told of
    interval: 1m
    input_series:
      - series: hushbeat_publish_lacks_successor
        values: 0x10 1x30
    alert_rule_test:
      - {eval_time: 20m, alertname: HushbeatPublisherLacksSuccessor, exp_alerts: []}
      - eval_time: 30m
        alertname: HushbeatPublisherLacksSuccessor
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The store hands over to a successor that the publisher was not given.
