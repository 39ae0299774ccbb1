groups:
  - name: tenon
    rules:
      - alert: TenonRunnerDown
        expr: up{job="tenon"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The Runner at {{ $labels.instance }} does not answer"

      - alert: TenonPipelineNotRunning
        expr: tenon_pipeline_state != 3
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.tenon_pipeline_id }} does not run its saved Document"

      # One that crashes and comes back is running at most scrapes.
      - alert: TenonPipelineRestarting
        expr: increase(tenon_pipeline_restarts_total[15m]) >= 3
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.tenon_pipeline_id }} keeps restarting"

      # Its Flows' metrics are missing meanwhile, so it does not show as stalled.
      - alert: TenonPipelineUnresponsive
        expr: tenon_pipeline_warnings{code="pipeline_unresponsive"} > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The process of {{ $labels.tenon_pipeline_id }} does not answer"

      - alert: TenonInstanceUnhealthy
        expr: tenon_plugin_healthy == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.tenon_plugin_instance_id }} of {{ $labels.tenon_pipeline_id }} is unhealthy"

      # A Flow that holds records for a longer window than this needs a longer range.
      - alert: TenonFlowStalled
        expr: >-
          tenon_flow_pending > 0 and ignoring (result)
          increase(tenon_flow_completion_records_total{result="ok"}[5m]) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Records wait in {{ $labels.tenon_flow_id }} of {{ $labels.tenon_pipeline_id }}, and none succeeds"

      - alert: TenonDeadLetters
        expr: tenon_plugin_dead_letters > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.tenon_pipeline_id }} holds {{ $value }} dead letters"

      - alert: TenonNearMemoryLimit
        expr: tenon_group_memory_bytes / tenon_group_memory_limit_bytes > 0.9
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.tenon_pipeline_id }} is near its memory limit"

      - alert: TenonNearCpuLimit
        expr: tenon_group_cpu / tenon_group_cpu_limit > 0.9
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.tenon_pipeline_id }} is near its cpu limit"
