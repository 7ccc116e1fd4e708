# Each rule judges a deployment: a job whose name begins with "detector". Tested by alerts.test.yml.
groups:
  - name: detector
    rules:
      # These two start from the targets, so that they still fire when no process is left to report.
      - alert: DetectorFeedSilent
        expr: |
          count by (job) (up{job=~"detector.*"})
            unless on (job) time() - detector_last_session_timestamp_seconds < 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} is scoring nothing. Look at the sensor, the replay and the workers."

      - alert: DetectorHubDown
        expr: count by (job) (up{job=~"detector.*"}) unless on (job) detector_hub_up == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The hub of {{ $labels.job }} is down or has no model yet, so no incident is raised."

      - alert: DetectorLagGrowing
        expr: |
          sum by (job) (detector_lag_messages) > 100
            and deriv(sum by (job) (detector_lag_messages)[10m:30s]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The workers of {{ $labels.job }} keep falling behind. Add some before retention drops sessions."

      - alert: DetectorRejecting
        expr: |
          sum by (job) (rate(detector_rejected_total[5m]))
            > 0.01 * sum by (job) (rate(detector_sessions_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} rejects over 1% of its input. The rejected output says why."

      - alert: DetectorErrorRising
        expr: sum by (job) (increase(detector_drift_alarms_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The model of {{ $labels.job }} has begun to err more on labelled sessions. Label the review queue."

      - alert: DetectorFeatureDrift
        expr: max by (job, feature) (detector_feature_drift) > 3
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "In {{ $labels.job }}, {{ $labels.feature }} has been far from the training data for an hour."

      - alert: DetectorRetrainFailed
        expr: sum by (job) (increase(detector_retrains_total{outcome="failed"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A retrain of {{ $labels.job }} failed, and the last model still serves. The hub's log says why."

      - alert: DetectorIncidentsUndelivered
        expr: max by (job, receiver) (detector_outbox_backlog) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Incidents of {{ $labels.job }} are not reaching the {{ $labels.receiver }}."

      - alert: DetectorIncidentsRefused
        expr: max by (job, receiver) (detector_outbox_refused) > 0
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.receiver }} of {{ $labels.job }} refused events. The console can send them again."

      - alert: DetectorAllowlistBroken
        expr: max by (job) (detector_allowlist_broken) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} cannot read its allowlist, so the last good entries hold."

      # The hour's best is used, since rotated files take room for a moment before they are compressed.
      - alert: DetectorDiskFilling
        expr: |
          min by (job, instance) (predict_linear(max_over_time(detector_disk_free_bytes[1h])[12h:10m], 7 * 86400) < 0
            and detector_disk_free_bytes < 0.5 * detector_disk_size_bytes)
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} will be full within a week. Make room, or set --keep."

      - alert: DetectorDiskNearlyFull
        expr: min by (job, instance) (detector_disk_free_bytes / detector_disk_size_bytes) < 0.1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The disk of {{ $labels.instance }} is over 90% full, and the detector stops when it fills."
