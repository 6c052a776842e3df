apiVersion: 1
datasources:
  - name: Hushbeat releases
    type: grafana-postgresql-datasource
    url: warehouse:5432
    user: hushbeat_analyst
    isDefault: true
    jsonData: {database: releases, sslmode: disable, postgresVersion: 1500, maxOpenConns: 10}
    secureJsonData: {password: $HUSHBEAT_ANALYST_PASSWORD}
