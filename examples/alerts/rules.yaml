# Prometheus alert rules for Rivet. They expect the workers' /metrics under the job "rivet".
# All the workers of a project report the same figures, hence `max by`.
groups:
  - name: rivet
    rules:
      - alert: RivetDrift
        expr: max by (project, schedule) (rivet_schedule_last_outcome{outcome="drift"})
        labels: {severity: warning}
        annotations:
          summary: "The schedule {{ $labels.schedule }} of {{ $labels.project }} found drift."

      - alert: RivetScheduleFailed
        expr: max by (project, schedule) (rivet_schedule_last_outcome{outcome=~"failed|partial"})
        labels: {severity: warning}
        annotations:
          summary: "The last run of the schedule {{ $labels.schedule }} of {{ $labels.project }} failed."

      # No run has ended for two intervals and ten minutes, as when one hangs or waits for an answer.
      - alert: RivetScheduleOverdue
        expr: |
          max by (project, schedule) (
            time() - rivet_schedule_last_run_timestamp_seconds > 2 * rivet_schedule_interval_seconds + 600
            and time() - rivet_schedule_changed_timestamp_seconds > 2 * rivet_schedule_interval_seconds + 600
            and rivet_schedule_paused == 0
          )
        labels: {severity: critical}
        annotations:
          summary: "The schedule {{ $labels.schedule }} of {{ $labels.project }} is overdue."

      # It has not succeeded for a day more than its interval.
      - alert: RivetScheduleNotSucceeding
        expr: |
          max by (project, schedule) (
            time() - rivet_schedule_last_success_timestamp_seconds > rivet_schedule_interval_seconds + 86400
            and time() - rivet_schedule_changed_timestamp_seconds > rivet_schedule_interval_seconds + 86400
            and rivet_schedule_paused == 0
          )
        labels: {severity: critical}
        annotations:
          summary: "The schedule {{ $labels.schedule }} of {{ $labels.project }} has gone over a day without success."

      - alert: RivetNotificationsStuck
        expr: max by (project) (rivet_notifications{status="pending"}) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "A receiver of {{ $labels.project }} is not taking notifications. See `starter notify list`."

      - alert: RivetUnhealthy
        expr: max by (project, part) (rivet_healthy == 0)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A worker of {{ $labels.project }} cannot read the {{ $labels.part }}. See its log."

      - alert: RivetWorkerDown
        expr: up{job="rivet"} == 0 or absent(up{job="rivet"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A worker is down. Without one, no schedule runs."
