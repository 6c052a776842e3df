global:
  scrape_interval: 10s
  evaluation_interval: 10s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: hushbeat-helper
    static_configs:
      - targets: ["helper:9464"]
