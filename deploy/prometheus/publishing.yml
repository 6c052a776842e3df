# These expect the scrape job to be named `hushbeat-publish`. docs/publishing.md explains each.
groups:
  - name: hushbeat-publish
    rules:
      - alert: HushbeatPublisherDown
        expr: up{job="hushbeat-publish"} == 0 or absent(up{job="hushbeat-publish"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The publisher is not running, or cannot be scraped.

      # The gauge is 0 from each start until it has caught up, so restarts hide nothing.
      - alert: HushbeatPublisherBehind
        expr: time() - max_over_time(hushbeat_publish_caught_up_timestamp_seconds[10m]) > 60
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The publisher has not caught up with its store for over 10 minutes.

      - alert: HushbeatPublisherLacksSuccessor
        expr: hushbeat_publish_lacks_successor == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The store hands over to a successor that the publisher was not given.
