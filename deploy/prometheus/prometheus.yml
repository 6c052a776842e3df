# For a job alone, in a trial whose windows last seconds. The Compose stack has its own.
global:
  scrape_interval: 2s
  evaluation_interval: 2s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: hushbeat
    static_configs:
      - targets: ["job:9464"]
