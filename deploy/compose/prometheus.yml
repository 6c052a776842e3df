# The services of this stack, whose windows last seconds.
global:
  scrape_interval: 2s
  evaluation_interval: 2s
rule_files:
  - /etc/prometheus/admission.yml
  - /etc/prometheus/alerts.yml
  - /etc/prometheus/publishing.yml
scrape_configs:
  - job_name: hushbeat
    static_configs:
      - targets: ["job:9464"]
  - job_name: hushbeat-gateway
    static_configs:
      - targets: ["gateway:9466"]
  - job_name: hushbeat-issuer
    static_configs:
      - targets: ["issuer:9467"]
  - job_name: hushbeat-publish
    static_configs:
      - targets: ["publisher:9465"]
