# For the Compose stack, whose windows last seconds.
global:
  scrape_interval: 2s
  evaluation_interval: 2s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: hushbeat
    static_configs:
      - targets: ["job:9464"]
