apiVersion: 1
providers:
  - name: Hushbeat
    type: file
    options: {path: /etc/grafana/provisioning/dashboards}
