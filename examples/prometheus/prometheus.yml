# Scrapes a Runner that is configured with
#   "http": { "listenAddress": "127.0.0.1:8080", "auth": { "readTokenFile": "/etc/tenon/read.token" } }
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: tenon
    authorization:
      credentials_file: read.token # a copy of the Runner's, beside this file
    static_configs:
      - targets: ["127.0.0.1:8080"]
