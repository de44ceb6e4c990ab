# promtool test rules rules_test.yaml
rule_files: [rules.yaml]
tests:
  - name: outcomes
    interval: 1m
    input_series:
      - {series: 'rivet_schedule_last_outcome{project="demo", schedule="drift", outcome="drift", instance="a"}', values: 1 1 stale}
      - {series: 'rivet_schedule_last_outcome{project="demo", schedule="drift", outcome="drift", instance="b"}', values: 1 1 stale}
      - {series: 'rivet_schedule_last_outcome{project="demo", schedule="drift", outcome="completed"}', values: _ _ 1}
      - {series: 'rivet_schedule_last_outcome{project="demo", schedule="patch", outcome="partial"}', values: 1 1 1}
    alert_rule_test:
      - eval_time: 1m
        alertname: RivetDrift
        exp_alerts:
          - exp_labels: {project: demo, schedule: drift, severity: warning}
            exp_annotations: {summary: "The schedule drift of demo found drift."}
      - eval_time: 2m
        alertname: RivetDrift
        exp_alerts: []
      - eval_time: 1m
        alertname: RivetScheduleFailed
        exp_alerts:
          - exp_labels: {project: demo, schedule: patch, severity: warning}
            exp_annotations: {summary: "The last run of the schedule patch of demo failed."}

  - name: hourly schedules that never succeed
    interval: 5m
    input_series:
      - {series: 'rivet_schedule_interval_seconds{project="demo", schedule="hung"}', values: 3600x320}
      - {series: 'rivet_schedule_last_success_timestamp_seconds{project="demo", schedule="hung"}', values: 0x320}
      - {series: 'rivet_schedule_last_run_timestamp_seconds{project="demo", schedule="hung"}', values: 0x320}
      - {series: 'rivet_schedule_changed_timestamp_seconds{project="demo", schedule="hung"}', values: 0x320}
      - {series: 'rivet_schedule_paused{project="demo", schedule="hung"}', values: 0x320}
      - {series: 'rivet_schedule_interval_seconds{project="demo", schedule="failing"}', values: 3600x320}
      - {series: 'rivet_schedule_last_success_timestamp_seconds{project="demo", schedule="failing"}', values: 0x320}
      - {series: 'rivet_schedule_last_run_timestamp_seconds{project="demo", schedule="failing"}', values: 0+300x320}
      - {series: 'rivet_schedule_changed_timestamp_seconds{project="demo", schedule="failing"}', values: 0x320}
      - {series: 'rivet_schedule_paused{project="demo", schedule="failing"}', values: 0x320}
      - {series: 'rivet_schedule_interval_seconds{project="demo", schedule="paused"}', values: 3600x320}
      - {series: 'rivet_schedule_last_success_timestamp_seconds{project="demo", schedule="paused"}', values: 0x320}
      - {series: 'rivet_schedule_last_run_timestamp_seconds{project="demo", schedule="paused"}', values: 0x320}
      - {series: 'rivet_schedule_changed_timestamp_seconds{project="demo", schedule="paused"}', values: 0x320}
      - {series: 'rivet_schedule_paused{project="demo", schedule="paused"}', values: 1x320}
      - {series: 'rivet_schedule_interval_seconds{project="demo", schedule="new"}', values: 3600x320}
      - {series: 'rivet_schedule_last_success_timestamp_seconds{project="demo", schedule="new"}', values: 0x320}
      - {series: 'rivet_schedule_last_run_timestamp_seconds{project="demo", schedule="new"}', values: 0x320}
      - {series: 'rivet_schedule_changed_timestamp_seconds{project="demo", schedule="new"}', values: 0+300x320}
      - {series: 'rivet_schedule_paused{project="demo", schedule="new"}', values: 0x320}
    alert_rule_test:
      - eval_time: 2h
        alertname: RivetScheduleOverdue
        exp_alerts: []
      - eval_time: 2h15m
        alertname: RivetScheduleOverdue
        exp_alerts:
          - exp_labels: {project: demo, schedule: hung, severity: critical}
            exp_annotations: {summary: "The schedule hung of demo is overdue."}
      - eval_time: 25h
        alertname: RivetScheduleNotSucceeding
        exp_alerts: []
      - eval_time: 26h
        alertname: RivetScheduleNotSucceeding
        exp_alerts:
          - exp_labels: {project: demo, schedule: failing, severity: critical}
            exp_annotations: {summary: "The schedule failing of demo has gone over a day without success."}
          - exp_labels: {project: demo, schedule: hung, severity: critical}
            exp_annotations: {summary: "The schedule hung of demo has gone over a day without success."}

  - name: Rivet itself
    interval: 1m
    input_series:
      - {series: 'rivet_notifications{project="demo", status="pending"}', values: 1x20}
      - {series: 'rivet_healthy{project="demo", part="config"}', values: 0x20}
      - {series: 'rivet_healthy{project="demo", part="store"}', values: 1x20}
      - {series: 'up{job="rivet"}', values: 1x9 0x10}
    alert_rule_test:
      - eval_time: 10m
        alertname: RivetNotificationsStuck
        exp_alerts: []
      - eval_time: 20m
        alertname: RivetNotificationsStuck
        exp_alerts:
          - exp_labels: {project: demo, severity: critical}
            exp_annotations: {summary: "A receiver of demo is not taking notifications. See `starter notify list`."}
      - eval_time: 10m
        alertname: RivetUnhealthy
        exp_alerts:
          - exp_labels: {project: demo, part: config, severity: critical}
            exp_annotations: {summary: "A worker of demo cannot read the config. See its log."}
      - eval_time: 10m
        alertname: RivetWorkerDown
        exp_alerts: []
      - eval_time: 20m
        alertname: RivetWorkerDown
        exp_alerts:
          - exp_labels: {job: rivet, severity: critical}
            exp_annotations: {summary: "A worker is down. Without one, no schedule runs."}
